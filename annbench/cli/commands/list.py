"""`annbench list`."""

import inspect
import shutil
import textwrap
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from annbench._util.terminal import printable
from annbench.cli import flags
from annbench.plugin import grids
from annbench.plugin.protocol import Grid

if TYPE_CHECKING:
    from annbench.plugin.registry import Registered, Registry


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An algorithm to show in full.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Show every algorithm and data set in full.")
    ] = False,
    plugin: flags.PluginFlag = None,
) -> None:
    """Show the algorithms and the data sets."""
    from annbench.plugin.registry import load_registry

    registry = load_registry(plugin or ())
    lines = (
        _algorithm_lines(registry.find(name))
        if name
        else _lines(registry)
        if everything
        else _overview(registry)
    )
    width = max(shutil.get_terminal_size((160, 0)).columns, 60)
    for depth, text in lines:
        indent = "  " * depth
        print(
            textwrap.fill(
                printable(text),
                width,
                initial_indent=indent,
                subsequent_indent=indent + "    ",
                break_on_hyphens=False,
                break_long_words=False,
            )
        )


def _overview(registry: Registry) -> Iterator[tuple[int, str]]:
    from annbench.running.choosing import EXTRAS

    entries = registry.algorithms.values()
    own = [
        e
        for e in entries
        if not e.missing
        and not (e.plugin and e.plugin.built_in and set(e.algorithm.groups) & {*EXTRAS})
    ]
    yield 0, "Algorithms"
    width = max((len(entry.name) for entry in own), default=0)
    for entry in own:
        origin = (
            ""
            if entry.plugin and entry.plugin.built_in
            else f"({entry.package} {entry.version}".strip() + ") "
        )
        yield (
            1,
            f"{entry.name:{width}}  "
            f"{textwrap.shorten(origin + _summary(entry), max(76 - width, 40), placeholder='...')}",
        )
    if adapters := [entry.name for entry in entries if not entry.missing and entry not in own]:
        yield 1, f"Adapters: {', '.join(adapters)}"
    if absent := [entry for entry in entries if entry.missing]:
        yield 1, f"Not installed: {', '.join(entry.name for entry in absent)}"
    sets = registry.named_sets
    local = [name for name, each in sets.items() if not each.downloaded]
    yield 0, "Data sets (--dataset also takes a file or a folder)"
    yield 1, f"{', '.join(local)}, and {len(sets) - len(local)} downloads"
    yield from ((0, f"Broken: {fault}") for fault in registry.faults)
    yield 0, "For parameters and how to install: annbench list NAME, or annbench list --all"


def _summary(entry: Registered) -> str:
    return inspect.cleandoc(entry.algorithm.__doc__ or "").partition("\n")[0]


def _lines(registry: Registry) -> Iterator[tuple[int, str]]:
    """Each line with its depth of indentation."""
    from annbench.running.choosing import awaits_extra, install_hint

    yield 0, "Algorithms (parameter=default, then any fixed grid)"
    for entry in registry.algorithms.values():
        yield from _algorithm_lines(entry)
    if waiting := [entry for entry in registry.algorithms.values() if awaits_extra(entry)]:
        yield 0, ""
        yield 0, install_hint(waiting)
    yield 0, ""
    yield 0, "Data sets (--dataset also takes the path of a file)"
    width = max(map(len, registry.registered_sets), default=0)
    for name, found in registry.registered_sets.items():
        origin = "" if found.plugin.built_in else f" ({found.plugin.title})"
        yield 1, f"{name:{width}}  {found.named_set.description}{origin}"
    if registry.faults:
        yield 0, ""
        yield 0, "Broken plugins"
        yield from ((1, str(fault)) for fault in registry.faults)


def _algorithm_lines(entry: Registered) -> Iterator[tuple[int, str]]:
    from annbench.running.choosing import awaits_extra, install_hint

    algorithm = entry.algorithm
    facts = [f"{entry.package} {entry.version}".strip(), ", ".join(algorithm.metrics)]
    facts += [f"group {group}" for group in algorithm.groups]
    facts += [f"needs {name}, which is not installed" for name in entry.missing]
    yield 1, f"{entry.name}  ({'; '.join(facts)})"
    if summary := _summary(entry):
        yield 3, summary
    if awaits_extra(entry):
        yield 3, install_hint([entry])
    if build := grids.build_parameters(algorithm):
        yield 3, f"build: {_parameters(build, algorithm.build_grid)}"
    if query := grids.query_parameters(algorithm):
        yield 3, f"query: {_parameters(query, algorithm.query_grid)}"


def _parameters(parameters: Mapping[str, inspect.Parameter], grid: Grid) -> str:
    words = []
    for name, parameter in parameters.items():
        default = "" if parameter.default is parameter.empty else f"={parameter.default}"
        values = f" {grid[name]}" if name in grid else ""
        words.append(f"{name}{default}{values}")
    return ", ".join(words)
