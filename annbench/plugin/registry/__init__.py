"""The algorithms and named sets that plugins offer, and the plugins that are broken."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from annbench.errors import InputError, unknown
from annbench.plugin.named_set import NamedSet
from annbench.plugin.protocol import Algorithm
from annbench.plugin.reader import Reader
from annbench.plugin.registry import discovery
from annbench.plugin.registry.plugins import Plugin, PluginError, checked_algorithm
from annbench.plugin.registry.records import Fault, Registered, RegisteredSet

__all__ = ["Choice", "Fault", "Plugin", "Registered", "Registry", "Selection", "load_registry"]

ALL = "all"
IMPORT_SECONDS = 20.0
"""A plugin that takes longer than this to import is taken to hang."""

Choice = str | type[Algorithm]
"""A class; or names and groups, separated by commas."""


@dataclass
class Selection:
    algorithms: list[Registered] = field(default_factory=list)
    """Those chosen by name are here even if what they require is missing."""
    uninstalled: list[Registered] = field(default_factory=list)
    """Members of a chosen group that lack what they require."""
    faults: list[Fault] = field(default_factory=list)
    """Broken plugins that were asked for."""


class Registry:
    def __init__(self, plugins: Sequence[Plugin], loaded: Sequence[discovery.Loaded]) -> None:
        self.algorithms: dict[str, Registered] = {}
        self.faults: list[Fault] = []
        for algorithms, faults in loaded:
            self.faults += faults
            for entry in algorithms:
                self._add(entry)
        unloadable = {fault.plugin for _, faults in loaded for fault in faults}
        self._sound_plugins = [plugin for plugin in plugins if plugin not in unloadable]

    @property
    def groups(self) -> set[str]:
        return {ALL}.union(*(entry.algorithm.groups for entry in self.algorithms.values()))

    @cached_property
    def registered_sets(self) -> dict[str, RegisteredSet]:
        """Loaded on first use, which may add to `faults`."""
        found, faults = discovery.load_named_sets(self._sound_plugins)
        self.faults += faults
        sets: dict[str, RegisteredSet] = {}
        for entry in found:
            name = entry.named_set.name
            if (holder := sets.setdefault(name, entry)) is not entry:
                reason = f"the data set name {name!r} is taken by {holder.plugin.package}"
                self.faults.append(Fault(entry.plugin.name, entry.plugin, reason))
        return sets

    @property
    def named_sets(self) -> dict[str, NamedSet]:
        return {name: entry.named_set for name, entry in self.registered_sets.items()}

    @cached_property
    def readers(self) -> list[Reader]:
        """Loaded on first use, which may add to `faults`. Of two for a suffix, the first reads."""
        found, faults = discovery.load_readers(self._sound_plugins)
        self.faults += faults
        return found

    def files_with_readers(self) -> list[Path]:
        files = (plugin for plugin in self._sound_plugins if discovery.load_readers([plugin])[0])
        return [plugin.path for plugin in files if plugin.path]

    def find(self, choice: Choice) -> Registered:
        """One algorithm, by name or class. InputError names the nearest match, or the fault."""
        if not isinstance(choice, str):
            return self._direct(choice)
        if choice in self.algorithms:
            return self.algorithms[choice]
        if fault := self._fault_behind(choice):
            raise InputError(f"cannot use {choice!r}: {fault}")
        raise unknown("algorithm", choice, self.algorithms)

    def select(self, choices: Choice | Iterable[Choice]) -> Selection:
        """The algorithms that names, groups and classes stand for, each once, in order."""
        chosen: dict[str, Registered] = {}
        named: set[str] = set()
        faults = [fault for fault in self.faults if fault.plugin.path]
        for choice in _separate(choices):
            if not isinstance(choice, str) or choice in self.algorithms:
                entry = self.find(choice)
                if chosen.setdefault(entry.name, entry) != entry:
                    raise InputError(f"two of the chosen algorithms are named {entry.name!r}")
                named.add(entry.name)
            elif choice in self.groups:
                for entry in self.algorithms.values():
                    if choice == ALL or choice in entry.algorithm.groups:
                        chosen.setdefault(entry.name, entry)
                faults += self.faults if choice == ALL else []
            elif fault := self._fault_behind(choice):
                faults = [other for other in faults if other != fault]
                faults.append(replace(fault, name=choice))
            else:
                raise unknown("algorithm", choice, [*self.algorithms, *self.groups])
        selection = Selection(faults=list({fault.name: fault for fault in faults}.values()))
        for name, entry in chosen.items():
            wanted = name in named or not entry.missing
            (selection.algorithms if wanted else selection.uninstalled).append(entry)
        return selection

    def _add(self, entry: Registered) -> None:
        holder = self.algorithms.setdefault(entry.name, entry)
        if entry.plugin and holder.algorithm is not entry.algorithm:
            reason = f"the algorithm name {entry.name!r} is taken by {holder.package}"
            self.faults.append(Fault(f"{entry.name} ({entry.package})", entry.plugin, reason))

    def _direct(self, algorithm: type[Algorithm]) -> Registered:
        try:
            entry = self.algorithms.get(checked_algorithm(algorithm).name)
        except PluginError as error:
            raise InputError(str(error)) from None
        return entry if entry and entry.algorithm is algorithm else Registered(algorithm)

    def _fault_behind(self, name: str) -> Fault | None:
        """The plugin of that name, or else a broken file, which may hold any name."""
        matches = [fault for fault in self.faults if name in (fault.name, fault.plugin.package)]
        files = [f for f in self.faults if f.plugin.path and f.plugin not in self._sound_plugins]
        return next(iter(matches + files), None)


def load_registry(
    files: str | Path | Iterable[str | Path] = (), import_seconds: float = IMPORT_SECONDS
) -> Registry:
    """The installed plugins, loaded once per process, and single-file plugins."""
    paths = [files] if isinstance(files, str | os.PathLike) else files
    given = list(dict.fromkeys(map(discovery.file_plugin, paths)))
    installed = discovery.installed_plugins()
    loaded = [
        discovery.load_installed(installed, import_seconds),
        discovery.load(given, import_seconds),
    ]
    return Registry([*installed, *given], loaded)


def _separate(choices: Choice | Iterable[Choice]) -> list[Choice]:
    separate: list[Choice] = []
    for choice in [choices] if isinstance(choices, str | type) else choices:
        if isinstance(choice, str):
            separate += filter(None, map(str.strip, choice.split(",")))
        else:
            separate.append(choice)
    if not separate:
        raise InputError("no algorithm was chosen; `annbench list` shows them")
    return separate
