"""Where a plugin comes from, and loading one. The untyped results of pluggy stay in this module."""

import hashlib
import importlib.util
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from annbench.errors import unknown
from annbench.plugin import hooks
from annbench.plugin.named_set import NamedSet
from annbench.plugin.protocol import METRICS, VECTOR_TYPES, Algorithm
from annbench.plugin.reader import Reader

HOOKS = ("annbench_algorithms", "annbench_datasets", "annbench_readers")


class PluginError(Exception):
    """A plugin does not follow the protocol."""


@dataclass(frozen=True)
class Plugin:
    """An entry point, or a single file."""

    name: str
    package: str
    """The distribution, or the file's name."""
    version: str = ""
    target: str = ""
    """`module:` or `module:object`, for an entry point."""
    path: Path | None = None

    @property
    def built_in(self) -> bool:
        return self.package == hooks.PROJECT and not self.path

    @property
    def title(self) -> str:
        return f"{self.package} {self.version}".strip()

    def algorithms(self) -> list[type[Algorithm]]:
        return [checked_algorithm(found) for found in self._call("annbench_algorithms")]

    def named_sets(self) -> list[NamedSet]:
        return self._call("annbench_datasets")

    def readers(self) -> list[Reader]:
        for found in (readers := self._call("annbench_readers")):
            if not isinstance(found, Reader) or isinstance(found.suffixes, str):
                raise PluginError(f"{found!r} is not an annbench.Reader with a tuple of suffixes")
        return readers

    def algorithm(self, name: str) -> type[Algorithm]:
        by_name = {found.name: found for found in reversed(self.algorithms())}
        if name not in by_name:
            raise PluginError(f"{self.package} has no algorithm {name!r}")
        return by_name[name]

    def exercise(self) -> None:
        """Do all that loading it will do, to see whether the process survives."""
        self.algorithms()
        self.named_sets()
        self.readers()

    def _call(self, hook: str) -> list[Any]:
        loaded = _import_file(self.path) if self.path else pkgutil.resolve_name(self.target)
        manager = pluggy.PluginManager(hooks.PROJECT)
        manager.add_hookspecs(hooks)
        manager.register(loaded)
        implemented = {caller.name for caller in manager.get_hookcallers(loaded) or ()}
        if misspelt := implemented.difference(HOOKS):
            raise PluginError(str(unknown("hook", min(misspelt), HOOKS)))
        if unmarked := {name for name in HOOKS if hasattr(loaded, name)} - implemented:
            raise PluginError(f"put @annbench.hookimpl on {min(unmarked)}")
        if not implemented:
            raise PluginError(f"it has no hook; define {HOOKS[0]} under @annbench.hookimpl")
        results = getattr(manager.hook, hook)()
        if any(isinstance(result, type) for result in results):
            raise PluginError(f"{hook} must return a list")
        return [item for result in results for item in result]


def checked_algorithm(found: object) -> type[Algorithm]:
    """The class, if it declares what the harness reads."""
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise PluginError(f"{found!r} is not a subclass of annbench.Algorithm")
    name = getattr(found, "name", None)
    if not isinstance(name, str) or not name or "," in name or name != name.strip():
        raise PluginError(f"{found.__name__} needs a `name`: text without commas or outer spaces")
    for attribute in ("metrics", "vector_types", "requires", "groups"):
        names = getattr(found, attribute)
        if not isinstance(names, tuple | list) or not all(isinstance(n, str) for n in names):
            raise PluginError(f"{name}.{attribute} must be a tuple of names, not {names!r}")
    for attribute in ("build_grid", "query_grid", "compact_build"):
        if not isinstance(getattr(found, attribute), Mapping):
            raise PluginError(f"{name}.{attribute} must be a dict of parameters and their values")
    if not found.metrics:
        raise PluginError(f"{name}.metrics is empty")
    if strange := set(found.metrics).difference(METRICS):
        raise PluginError(f"{name}: {unknown('metric', min(strange), METRICS)}")
    if strange := set(found.vector_types).difference(VECTOR_TYPES):
        raise PluginError(f"{name}: {unknown('vector type', min(strange), VECTOR_TYPES)}")
    return found


def _import_file(path: Path) -> ModuleType:
    """Import a file once per content, under a name that no other module has."""
    source = path.read_bytes()
    name = f"annbench_file_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # it may import the files beside it
        spec = importlib.util.spec_from_loader(name, SourceFileLoader(name, str(path)))
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Compiled afresh: cached bytecode misses an edit made within the same second.
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
