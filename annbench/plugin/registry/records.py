"""What the registry knows of an algorithm, a named set and a plugin at fault."""

import sys
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec

from annbench._util.processes.child import FailureStatus
from annbench.plugin.named_set import NamedSet
from annbench.plugin.protocol import Algorithm
from annbench.plugin.registry.plugins import Plugin


@dataclass(frozen=True)
class Registered:
    """An algorithm and its plugin. A class that was passed directly has no plugin."""

    algorithm: type[Algorithm]
    plugin: Plugin | None = None

    @property
    def name(self) -> str:
        return self.algorithm.name

    @property
    def package(self) -> str:
        return self.plugin.package if self.plugin else self.algorithm.__module__

    @property
    def version(self) -> str:
        return self.plugin.version if self.plugin else ""

    @property
    def may_need_labels(self) -> bool:
        return self.algorithm.learns_metric or not (self.plugin and self.plugin.built_in)

    @property
    def missing(self) -> list[str]:
        """The import names in `requires` that are not installed."""
        return [name for name in self.algorithm.requires if not _is_installed(name)]


@dataclass(frozen=True)
class RegisteredSet:
    named_set: NamedSet
    plugin: Plugin


@dataclass(frozen=True)
class Fault:
    """A plugin that could not be loaded, or one of its algorithms that cannot be used."""

    name: str
    plugin: Plugin
    reason: str
    status: FailureStatus = "failed"
    log: str = ""

    def __str__(self) -> str:
        return f"plugin {self.plugin.name!r} of {self.plugin.title} is broken: {self.reason}"


def _is_installed(import_name: str) -> bool:
    """Looks without importing, which `find_spec` would do to the parents of a dotted name."""
    top, *inner = import_name.split(".")
    if sys.modules.get(import_name):
        return True
    spec = find_spec(top)
    for part in inner:
        if spec and spec.submodule_search_locations:
            spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
    return spec is not None
