"""How another process gets an algorithm's class, and how to tell that its code has changed."""

import hashlib
import pickle
import re
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from annbench.errors import InputError
from annbench.plugin.protocol import Algorithm
from annbench.plugin.registry import Plugin, Registered

_CODE = (".py", ".so", ".dylib")
_MEASURING = ("worker.py", "timing.py", "meters.py", "clients.py", "queries.py", "supply.py")
_SEARCHING = re.compile(r"\bannbench_plugins\b[\w.]*")
_BUILDS_BY_NAME = re.compile(r"annbench\.(build|estimators)\b|from annbench import[^\n]*\bbuild\b")
_IMPORTED = re.compile(r"^[ \t]*(?:from (\w+)|import ([\w,. ]+))", re.MULTILINE)


@dataclass(frozen=True)
class AlgorithmSource:
    """A plugin to ask for the class, or else the pickled class."""

    name: str
    origin: Plugin | bytes

    def load(self) -> type[Algorithm]:
        if isinstance(self.origin, Plugin):
            return self.origin.algorithm(self.name)
        algorithm: type[Algorithm] = pickle.loads(self.origin)
        return algorithm


def source_of(entry: Registered) -> AlgorithmSource:
    return AlgorithmSource(entry.name, entry.plugin or _pickled(entry.algorithm))


def versions_of(entry: Registered) -> dict[str, str]:
    """The plugin's version, a hash of its code, and the versions of what it requires."""
    versions = {entry.package: entry.version} if entry.version else {}
    for import_name in entry.algorithm.requires:
        versions |= _distributions(import_name.partition(".")[0])
    return versions | {"code": _code_hash(entry)}


def _pickled(algorithm: type[Algorithm]) -> bytes:
    """By value if it is from a script, a notebook or a module that cannot be imported by name."""
    import cloudpickle  # only for a class that was passed directly

    with ExitStack() as stack:
        module = sys.modules.get(algorithm.__module__)
        top = algorithm.__module__.partition(".")[0]
        if module and not any(finder.find_spec(top, None) for finder in sys.meta_path):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            pickled: bytes = cloudpickle.dumps(algorithm)
        except Exception as error:
            raise InputError(
                f"{algorithm.name} cannot be sent to a worker ({error}); "
                "create such objects inside its methods"
            ) from error
    return pickled


def _code_hash(entry: Registered) -> str:
    """Of the plugin's own code, ours that it searches with, and ours that measures it."""
    pickled, plugin = [], entry.plugin
    if plugin is None:
        # A class from a script may refer to anything there. Its pickle holds all that, and differs
        # between processes, so it is measured again. An importable one is pickled by name alone.
        pickled = [_pickled(entry.algorithm)]
        file = Path(getattr(sys.modules.get(entry.package), "__file__", None) or "")
        files = [file] if file.is_file() else []
    elif plugin.path:
        files = _with_neighbours(plugin.path)
    else:
        name = plugin.target.partition(":")[0]
        module = sys.modules[name if plugin.built_in else name.partition(".")[0]]
        files = [
            file for path in getattr(module, "__path__", ()) for file in _code_files(Path(path))
        ]
        files = files or [Path(str(module.__file__))]
    files = _with_our_searches([*files, *(Path(__file__).with_name(name) for name in _MEASURING)])
    files += _files_of("annbench.index")  # every call that is timed goes through it
    return _hash([*pickled, *(file.read_bytes() for file in files)])


def _with_our_searches(files: list[Path]) -> list[Path]:
    """These files, then the kernels and built-in algorithms that they use, directly or not."""
    for file in files:
        text = file.read_text(errors="replace") if file.suffix == ".py" else ""
        names = set(_SEARCHING.findall(text))
        if _BUILDS_BY_NAME.search(text):
            names.add("annbench_plugins")
        if "AnnBenchmarksAlgorithm" in text:
            names.add("annbench.plugin.ann_benchmarks")
        if re.search(r"annbench(\.| import[^\n]*)\bkernels\b", text):
            names.add("annbench.kernels")
        files += sorted({found for name in names for found in _files_of(name)}.difference(files))
    return files


@cache
def _files_of(name: str) -> list[Path]:
    """Of the module or package with which a dotted name starts. Nothing is imported."""
    top, *inner = name.split(".")
    if not ((spec := find_spec(top)) and spec.origin):
        return []
    path = Path(spec.origin).parent
    for part in inner:
        if (path / f"{part}.py").is_file():
            return [path / f"{part}.py"]
        path = path / part if (path / part).is_dir() else path
    return _code_files(path)


def _with_neighbours(plugin: Path) -> list[Path]:
    """A single file, and the code beside it that its import lines name, directly or not."""
    files = [plugin]
    for file in files:
        imports = _IMPORTED.findall(file.read_text(errors="replace"))
        for name in re.findall(r"\w+", " ".join(map("".join, imports))):
            found = [path for path in plugin.parent.glob(f"{name}.*") if path.suffix in _CODE]
            if (plugin.parent / name / "__init__.py").is_file():
                found += _code_files(plugin.parent / name)
            files += sorted(set(found).difference(files))
    return files


def _code_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.suffix in _CODE and file.is_file())


def _hash(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def _distributions(import_name: str) -> dict[str, str]:
    return {name: metadata.version(name) for name in _providers().get(import_name, ())}


_providers = cache(metadata.packages_distributions)
