"""From what the user typed to the algorithms of a run and their given values."""

import shlex
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

from packaging.requirements import Requirement

from annbench.errors import InputError
from annbench.plugin import grids
from annbench.plugin.registry import Choice, Registered, Registry, Selection
from annbench.running.plan import Given
from annbench.running.progress import Progress

EXTRAS = ("peers", "databases", "gpu")
"""The groups that an extra of the same name installs."""


def choose(registry: Registry, algos: Choice | Iterable[Choice], progress: Progress) -> Selection:
    """Built-ins that await an extra get one line in all; a third party's get a skipped row."""
    selection = registry.select(algos)
    wanted = list(filter(awaits_extra, selection.algorithms + selection.uninstalled))
    selection.algorithms += [entry for entry in selection.uninstalled if entry not in wanted]
    if wanted:
        if all(map(awaits_extra, selection.algorithms)) and not selection.faults:
            raise InputError(install_hint(wanted))
        progress.hold(install_hint(wanted))
    for fault in registry.faults:
        progress.note(f"Warning: {fault}")
    return selection


def awaits_extra(entry: Registered) -> bool:
    return bool(_extras(entry) and entry.missing)


def install_hint(entries: Iterable[Registered]) -> str:
    """It names the packages themselves, which works however annbench was installed."""
    by_name = {entry.name: entry.missing for entry in entries}
    wanted = {name.replace("_", "-") for names in by_name.values() for name in names}
    packages = dict.fromkeys(
        shlex.quote(f"{each.name}[{','.join(each.extras)}]" if each.extras else each.name)
        for each in map(Requirement, metadata.requires("annbench") or ())
        if each.name.startswith(tuple(wanted))
        and each.marker
        and any(each.marker.evaluate({"extra": extra}) for extra in EXTRAS)
    )
    advice = (
        f"To add: pip install {' '.join(packages)}"
        if packages
        else "There is none for this system."
    )
    return f"Not installed: {', '.join(by_name)}. {advice}"


def given_values(
    registry: Registry, selection: Selection, params: Mapping[str, Any]
) -> dict[str, Given]:
    """Check `{algorithm: {parameter: values}}` or `{"algorithm.parameter": values}`."""
    chosen = {entry.name: entry for entry in selection.algorithms + selection.uninstalled}
    nested: dict[str, dict[str, Any]] = {}
    for key, values in params.items():
        name, _, parameter = key.rpartition(".")
        if isinstance(values, Mapping):
            nested.setdefault(key, {}).update(values)
        elif name:
            nested.setdefault(name, {})[parameter] = values
        else:
            raise InputError(f"give {key!r} with its algorithm, as in 'kd-forest.{key}'")
    given = {}
    for name, values in nested.items():
        if name in chosen:
            given[name] = grids.split_params(chosen[name].algorithm, values)
        elif all(name != fault.name for fault in selection.faults):
            registry.find(name)  # raises for a mistyped name
            raise InputError(f"there are parameters for {name!r}, which is not among the algos")
    return given


def _extras(entry: Registered) -> list[str]:
    built_in = entry.plugin and entry.plugin.built_in
    return [extra for extra in EXTRAS if built_in and extra in entry.algorithm.groups]
