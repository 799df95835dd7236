"""What a report says, in order."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from annbench._util.terminal import counted
from annbench.errors import InputError
from annbench.reporting import tables
from annbench.reporting.chart_style import Looks, looks
from annbench.reporting.choice import cards, not_tried, ranked_points, winners_table
from annbench.reporting.classes import class_tables
from annbench.reporting.comparison import compare
from annbench.reporting.cost_charts import cost_charts
from annbench.reporting.growth import growth_tables
from annbench.reporting.hardness import hardness_tables
from annbench.reporting.models import (
    best_model,
    family,
    is_model_grid,
    model_groups,
    models_table,
    score_against_k,
)
from annbench.reporting.ranking import (
    BASELINE,
    BRUTE_FORCE,
    Arena,
    Point,
    all_points,
    most_accurate,
    points_of,
    timed_arenas,
    workload_words,
)
from annbench.reporting.sections import Chart, Finding, Section, TextTable
from annbench.reporting.tradeoff_charts import tradeoff_charts
from annbench.reporting.verdict import SAME_QUERIES, findings, missing
from annbench.reporting.words import listed
from annbench.reporting.workload_charts import load_charts, selectivity_charts, update_charts
from annbench.results import Results

MOST_DRAWN = 8
"""Scenarios beyond these have tables, and no charts of their own."""


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
    looks: Looks
    choices: Sequence[Arena]
    """Those among which the page's controls choose."""

    @property
    def charts(self) -> list[Chart]:
        return [chart for section in self.sections for chart in section.charts]


def compose(runs: Mapping[str, Results], absent: Mapping[str, str] | None = None) -> Document:
    """`runs` are by name; a lone run's name is empty. `absent` says why others are not there."""
    points = [point for name, results in runs.items() for point in points_of(results, name)]
    stored = [
        point
        for name, results in runs.items()
        for each in results.scenarios
        for point in all_points(each, name)
    ]
    groups, models = timed_arenas(points), model_groups(points)
    style = looks(point for arena in groups for point in arena.headlines())
    changes = list(_changes(runs))
    # Runs of the same algorithms are there to show what changed, and a grid to choose a model.
    racing = not changes and not is_model_grid(points, models)
    choices = [
        arena for arena in groups if racing and not arena.scenario.goal and ranked_points(arena)
    ]
    drawn = groups[:MOST_DRAWN] if racing or changes else []

    def placed(make: Callable[[Arena], Iterable[Any]], among: Sequence[Arena] = drawn) -> list[Any]:
        return [
            _placed(part, arena, groups.index(arena), choices)
            for arena in among
            for part in make(arena)
        ]

    costs = placed(lambda arena: cost_charts(arena, style), drawn[: 1 if len(drawn) > 3 else None])
    summary = tables.runs_table if len(runs) > 1 else tables.summary_table
    where = {
        id(own): f" on {own[0].results.scenario.dataset}" * (len(models) > 1) for own in models
    }
    sections = [
        Section("Missing and failed runs", findings=list(_lacking(runs, absent or {}))),
        Section(
            "What changed",
            findings=[each for _, found in changes for each in found],
            tables=[table for table, _ in changes],
        ),
        Section(
            "Best model",
            findings=[best_model(own, where[id(own)]) for own in models],
            charts=_numbered([chart for own in models for chart in score_against_k(own)]),
            tables=list(map(models_table, models)),
        ),
        Section("Winners", tables=[winners_table(choices)] if len(choices) > 1 else []),
        Section(
            "Choice",
            findings=list(_unfinished(runs)),
            cards=cards(choices[0]) if choices else [],
            paragraphs=[not_tried(groups)] if choices else [],
        ),
        Section(
            "Verdict",
            findings=[
                finding
                for arena in groups[: MOST_DRAWN * racing]
                for finding in findings(arena, with_model=not models)
            ],
            paragraphs=[*_warnings(runs, groups), *([SAME_QUERIES] if choices or models else [])],
        ),
        Section("Filters", charts=_numbered(list(selectivity_charts(groups, style)))),
        Section("Updates", charts=placed(lambda arena: update_charts(arena, style))),
        Section("Clients", charts=placed(lambda arena: load_charts(arena, style))),
        Section(
            "Quality against speed", charts=placed(lambda arena: tradeoff_charts(arena, style))
        ),
        Section(
            "Best settings", tables=placed(lambda arena: [summary(arena)], groups if drawn else [])
        ),
        Section("Growth with the rows", tables=list(growth_tables(groups))),
        Section("Costs", paragraphs=_about_costs(costs, points), charts=costs),
        Section("How hard the data is", tables=placed(hardness_tables)),
        Section("All settings", tables=_filled([tables.settings_table(stored)])),
        Section(
            "Classes",
            tables=_filled(
                [t for own in models or [list(a.points) for a in drawn] for t in _classes(own)]
            ),
        ),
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
    return Document(title, _subtitle(runs), list(filter(None, sections)), style, choices)


def _subtitle(runs: Mapping[str, Results]) -> str:
    first, *others = runs.values()
    if others:
        return f"{len(runs)} runs side by side: {', '.join(runs)}"
    if len(first.scenarios) > 1:
        return f"{len(first.scenarios)} scenarios, {counted(first.run.threads, 'thread')}"
    [run] = first.run.scenarios
    folds = f" in {run.folds} folds" if run.folds > 1 else ""
    passing = f" ({run.selectivity:.2%} of the rows pass)" if run.selectivity else ""
    workload = "".join(f", {words}" for words in workload_words(run) if words) + passing
    return (
        f"{counted(run.rows, 'row')} of {counted(run.dimensions, 'dimension')}, "
        f"{run.queries:,} queries{folds}, {run.metric}, k={run.k}, "
        f"{counted(first.run.threads, 'thread')}{workload}"
    )


def _warnings(runs: Mapping[str, Results], groups: Sequence[Arena]) -> Iterator[str]:
    if not groups:
        yield "No setting was measured."
    if len(groups) > MOST_DRAWN:
        yield (
            f"Of the {len(groups)} scenarios, "
            f"at most the first {MOST_DRAWN} have verdicts and charts."
        )
    elif len(groups) > 1:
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


def _lacking(runs: Mapping[str, Results], absent: Mapping[str, str]) -> Iterator[Finding]:
    """In a report of several runs, those that it cannot show in whole."""
    for name, reason in absent.items():
        detail = f"It was skipped, or it failed before it measured anything: {reason}."
        yield Finding(f"{name} is missing.", detail)
    for name, results in runs.items():
        failed = [row.algorithm for row in results.rows if row.status not in ("ok", "skipped")]
        if name and failed:
            detail = f"See {listed(dict.fromkeys(failed))} under Failed and skipped."
            yield Finding(f"{name} failed.", detail)
    if absent and len(runs) == 1:
        yield Finding(f"Only {next(iter(runs))} is shown.", "There is nothing to compare it with.")


def _unfinished(runs: Mapping[str, Results]) -> Iterator[Finding]:
    for name, results in runs.items():
        if lacking := missing(results):
            lead = f"{f'The run {name}' if name else 'This run'} is unfinished."
            yield Finding(lead, f"Missing: {lacking}. The same command finishes it.")


def _changes(runs: Mapping[str, Results]) -> Iterator[tuple[TextTable, list[Finding]]]:
    """Each further run against the first that measured anything."""
    measured = {name: results for name, results in runs.items() if points_of(results)}
    if not measured:
        return
    (base_name, base), *others = measured.items()
    for name, results in others:
        with suppress(InputError):  # runs that cannot be compared are only shown side by side
            comparison = compare(base, results)
            if any(change.throughput for change in comparison.changes):
                lead = f"{name} against {base_name}: {comparison.summary}"
                yield comparison.table(base_name, name), [Finding(lead, " ".join(comparison.notes))]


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


def _placed(
    part: Chart | TextTable, arena: Arena, place: int, choices: Sequence[Arena]
) -> Chart | TextTable:
    """Named for its arena, where there are several."""
    shown = choices.index(arena) if len(choices) > 1 and arena in choices else None
    if isinstance(part, TextTable):
        return replace(part, arena=shown)
    own = arena.scenario
    about = ", ".join(
        dict.fromkeys(
            filter(None, [own.dataset, f"k={own.k}", *workload_words(own), *arena.name.split(", ")])
        )
    )
    return replace(
        part, kind=f"{part.kind}-{place + 1}" if arena.name else part.kind, about=about, arena=shown
    )


def _numbered(charts: Sequence[Chart]) -> list[Chart]:
    """Each with a kind of its own."""
    kinds = [chart.kind for chart in charts]
    repeats = (kinds[:at].count(kind) for at, kind in enumerate(kinds))
    return [
        replace(c, kind=f"{c.kind}-{n + 1}") if n else c
        for c, n in zip(charts, repeats, strict=True)
    ]


def _classes(points: Sequence[Point]) -> list[TextTable]:
    best = most_accurate(points)
    if best.row.accuracy is None or best.row.votes is None:
        return []
    scenario, labels = best.results.scenario, np.asarray(best.results.per_query("labels", best.row))
    name = f"{best.name} on {scenario.dataset}, k={scenario.k}, {family(best)}"
    return class_tables(name, scenario.classes, labels, best.row.votes)


def _filled(candidates: Sequence[TextTable]) -> list[TextTable]:
    return [table for table in candidates if table.rows]
