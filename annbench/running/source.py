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
from pathlib import Path

from annbench.algorithm import Algorithm
from annbench.errors import InputError
from annbench.registry import Plugin, Registered

_CODE = (".py", ".so", ".dylib")
_IMPORTED = re.compile(r"^[ \t]*(?:from (\w+)|import ([\w,. ]+))", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """A plugin to ask for the class, or else the pickled class."""

    name: str
    origin: Plugin | bytes

    def load(self) -> type[Algorithm]:
        if isinstance(self.origin, Plugin):
            return self.origin.algorithm(self.name)
        algorithm: type[Algorithm] = pickle.loads(self.origin)
        return algorithm


def source_of(entry: Registered) -> Source:
    return Source(entry.name, entry.plugin or _pickled(entry.algorithm))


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
    if entry.plugin and entry.plugin.path:
        return _hash(file.read_bytes() for file in _with_neighbours(entry.plugin.path))
    if not entry.plugin:
        # A class from a script may refer to anything there. Its pickle holds all that, and differs
        # between processes, so it is measured again. An importable one is pickled by name alone.
        file = Path(getattr(sys.modules.get(entry.package), "__file__", None) or "")
        return _hash([_pickled(entry.algorithm), file.read_bytes() if file.is_file() else b""])
    packages = [entry.plugin.target.partition(":")[0].partition(".")[0]]
    packages += ["annbench"] if entry.plugin.built_in else []  # the kernels
    return _hash(_package_hash(package).encode() for package in packages)


@cache
def _package_hash(name: str) -> str:
    module = sys.modules[name]
    folders = getattr(module, "__path__", ())
    files = sorted(file for folder in folders for file in _code_files(Path(folder)))
    return _hash(file.read_bytes() for file in files or [Path(str(module.__file__))])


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
    return [file for file in folder.rglob("*") if file.suffix in _CODE and file.is_file()]


def _hash(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def _distributions(import_name: str) -> dict[str, str]:
    return {name: metadata.version(name) for name in _providers().get(import_name, ())}


_providers = cache(metadata.packages_distributions)
