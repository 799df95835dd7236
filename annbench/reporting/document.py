"""What a report says, in order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from annbench._util.terminal import counted
from annbench.errors import InputError
from annbench.reporting import tables
from annbench.reporting.chart_style import Looks, looks
from annbench.reporting.classes import class_tables
from annbench.reporting.comparison import compare
from annbench.reporting.cost_charts import cost_charts
from annbench.reporting.growth import growth_tables
from annbench.reporting.ranking import (
    BASELINE,
    BRUTE_FORCE,
    Arena,
    Point,
    all_points,
    arenas,
    most_accurate,
    points_of,
)
from annbench.reporting.sections import Chart, Finding, Section, TextTable
from annbench.reporting.tradeoff_charts import tradeoff_charts
from annbench.reporting.verdict import SAME_QUERIES, findings, missing
from annbench.reporting.words import listed
from annbench.results import Results


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
    looks: Looks

    @property
    def charts(self) -> list[Chart]:
        return [chart for section in self.sections for chart in section.charts]


def compose(runs: Mapping[str, Results]) -> Document:
    """`runs` are by name; a lone run's name is empty."""
    points = [point for name, results in runs.items() for point in points_of(results, name)]
    stored = [
        point
        for name, results in runs.items()
        for each in results.scenarios
        for point in all_points(each, name)
    ]
    groups = arenas(points)
    style = looks(point for arena in groups for point in arena.headlines())
    tradeoffs = _placed(groups, [list(tradeoff_charts(arena, style)) for arena in groups])
    costs = _placed(groups, [list(cost_charts(arena, style)) for arena in groups])
    summary = tables.runs_table if len(runs) > 1 else tables.summary_table
    sections = [
        Section(
            "Verdict",
            findings=[*_unfinished(runs), *(each for arena in groups for each in findings(arena))],
            paragraphs=[
                *_warnings(runs, groups),
                *([SAME_QUERIES] if any(not p.results.scenario.goal for p in points) else []),
            ],
        ),
        Section("Quality against speed", charts=tradeoffs),
        Section("Best settings", tables=[summary(arena) for arena in groups]),
        Section("Growth with the rows", tables=list(growth_tables(groups))),
        Section("Changes", tables=list(_changes(runs))),
        Section("Costs", paragraphs=_about_costs(costs, points), charts=costs),
        Section("All settings", tables=_filled([tables.settings_table(stored)])),
        Section("Classes", tables=_filled([t for arena in groups for t in _classes(arena)])),
        Section("Failed and skipped", tables=_filled([tables.failures_table(runs)])),
        Section(
            "Conditions",
            tables=[tables.conditions_table(runs)],
            commands=[command for results in runs.values() for command in results.run.commands],
        ),
    ]
    names = dict.fromkeys(
        each.dataset for results in runs.values() for each in results.run.scenarios
    )
    title = f"Nearest neighbours on {listed(names)}"
    return Document(title, _subtitle(runs), list(filter(None, sections)), style)


def _subtitle(runs: Mapping[str, Results]) -> str:
    first, *others = runs.values()
    if others:
        return f"{len(runs)} runs side by side: {', '.join(runs)}"
    if len(first.scenarios) > 1:
        return f"{len(first.scenarios)} scenarios, {counted(first.run.threads, 'thread')}"
    [run] = first.run.scenarios
    folds = f" in {run.folds} folds" if run.folds > 1 else ""
    return (
        f"{counted(run.rows, 'row')} of {counted(run.dimensions, 'dimension')}, "
        f"{run.queries:,} queries{folds}, k={run.k}, {counted(first.run.threads, 'thread')}"
    )


def _warnings(runs: Mapping[str, Results], groups: Sequence[Arena]) -> Iterator[str]:
    if not groups:
        yield "No setting was measured."
    if len(groups) > 1:
        yield "Each scenario, and each kind of machine, is ranked on its own."
    rows = [row for results in runs.values() for row in results.rows]
    if failed := [row.algorithm for row in rows if row.status not in ("ok", "skipped")]:
        names = listed(dict.fromkeys(failed))
        yield f"Left out of the ranking: {counted(len(failed), 'failed setting')} of {names}."
    if outdated := [row.algorithm for row in rows if row.outdated]:
        yield (
            f"Kept from before the code of {listed(dict.fromkeys(outdated))} changed: "
            f"{counted(len(outdated), 'setting')}, ranked only if it has no newer ones."
        )


def _unfinished(runs: Mapping[str, Results]) -> Iterator[Finding]:
    for name, results in runs.items():
        if lacking := missing(results):
            lead = f"{f'The run {name}' if name else 'This run'} is unfinished."
            yield Finding(lead, f"Missing: {lacking}. The same command finishes it.")


def _changes(runs: Mapping[str, Results]) -> Iterator[TextTable]:
    """Each further run against the first."""
    (base_name, base), *others = runs.items()
    for name, results in others:
        with suppress(InputError):  # runs that cannot be compared are only shown side by side
            comparison = compare(base, results)
            if any(change.throughput for change in comparison.changes):
                yield comparison.table(base_name, name)


def _about_costs(charts: Sequence[Chart], points: Sequence[Point]) -> list[str]:
    if not charts:
        return []
    text = "Each algorithm is shown at its setting under Best settings."
    names = {point.algorithm for point in points}
    if names.isdisjoint((BRUTE_FORCE, BASELINE)):
        text += f" Add {BRUTE_FORCE} to the run to see when an index repays its build."
    elif len(names) > 1 and not any(chart.kind.startswith("payback") for chart in charts):
        text += " No index here is shown to repay its build against exact search."
    return [text]


def _placed(groups: Sequence[Arena], charts: Sequence[Sequence[Chart]]) -> list[Chart]:
    """Charts named for their arena, where there are several."""
    return [
        replace(chart, kind=f"{chart.kind}-{place}", title=f"{chart.title} ({arena.name})")
        if arena.name
        else chart
        for place, (arena, own) in enumerate(zip(groups, charts, strict=True), 1)
        for chart in own
    ]


def _classes(arena: Arena) -> list[TextTable]:
    best = most_accurate(arena.points)
    labels, votes = best.results.per_query("labels", best.row), best.row.votes
    if labels is None or votes is None:
        return []
    name = f"{best.name} on {arena.name}" if arena.name else best.name
    return class_tables(name, best.results.scenario.classes, labels, votes)


def _filled(candidates: Sequence[TextTable]) -> list[TextTable]:
    return [table for table in candidates if table.rows]
