"""The setting to take, with all that a decision needs. choice.js chooses again under limits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from annbench.index import Spec
from annbench.reporting.code import index_code, spec_line
from annbench.reporting.ranking import BASELINE, BRUTE_FORCE, HEADLINE_RECALL, Arena, Point, reaches
from annbench.reporting.sections import Cell, TextTable, figure
from annbench.reporting.words import (
    duration,
    milliseconds,
    number,
    params_text,
    percent,
    score,
    size,
    times,
)


class Way(NamedTuple):
    """Of asking."""

    title: str
    speed: str
    """The field of `Row` that it ranks by."""


class Card(NamedTuple):
    way: Way
    point: Point | None
    facts: dict[str, str]
    code: str


def ways(arena: Arena) -> list[Way]:
    if clients := arena.scenario.clients:
        return [Way(f"For {clients} client{'s' * (clients > 1)}", "qps")]
    return [Way("For batches", "qps"), Way("For one query at a time", "single_qps")]


def ranked_points(arena: Arena) -> list[Point]:
    return next(iter(arena.by_metric().values()), [])


def cards(arena: Arena) -> list[Card]:
    """At the headline recall."""
    points, found = ranked_points(arena), []
    for way in ways(arena):
        timed = sorted(
            (p for p in points if getattr(p.row, way.speed)),
            key=lambda p: -getattr(p.row, way.speed),
        )
        if not (enough := [point for point in timed if reaches(point, HEADLINE_RECALL)]):
            found.append(Card(way, None, {}, ""))
            continue
        best, speed = enough[0], getattr(enough[0].row, way.speed)
        others = baseline_of(points), next((p for p in enough if p.series != best.series), None)
        rivals = {
            p.series: getattr(p.row, way.speed) for p in others if p and p.series != best.series
        }
        against = ", ".join(f"{times(speed / own)} {name}" for name, own in rivals.items() if own)
        facts = {"Speed": f"{number(speed)} queries/s", "Against": against or "no rival"}
        found.append(Card(way, best, facts | facts_of(best), code_of(best)))
    return found


def baseline_of(points: Sequence[Point]) -> Point | None:
    exact = (p for name in (BASELINE, BRUTE_FORCE) for p in points if p.row.algorithm == name)
    return next((point for point in exact if reaches(point, HEADLINE_RECALL)), None)


def facts_of(point: Point) -> dict[str, str]:
    row: Any = point.row
    latency = ", ".join(
        f"{name} {milliseconds(value)}"
        for name, value in (("median", row.latency_p50_ms), ("p99", row.latency_p99_ms))
        if value
    )
    facts = {
        "Recall": f"{score(row.recall)} (95%: {score(row.recall_low)} to {score(row.recall_high)})",
        "Latency": latency
        + (f", at {number(row.offered_qps)} queries/s" if row.offered_qps else ""),
        "Memory": "" if point.memory is None else f"{size(point.memory)} to serve",
        "Build": ", ".join(
            filter(None, [duration(point.build_seconds), params_text(row.build_params)])
        ),
        "Search": params_text(row.query_params),
        "Inserts": f"{number(row.inserts_per_second)} a second" if row.inserts_per_second else "",
        "Short answers": percent(row.short_answers) if row.short_answers else "",
        "Note": "; ".join(filter(None, [row.method, row.flags])),
    }
    return {name: text for name, text in facts.items() if text}


def code_of(point: Point) -> str:
    row = point.row
    scenario = point.results.scenario
    task = None
    if row.algorithm in scenario.given_labels:
        task = "regression" if scenario.regression else "classification"
    plugin = scenario.plugin_files.get(row.algorithm)
    spec = Spec(
        row.algorithm,
        row.metric,
        row.build_params,
        row.query_params,
        point.results.run.seed,
        row.threads,
        task,
        [plugin] if plugin else [],
        scenario.source,
        row.chosen,
    )
    return index_code(spec_line(spec), spec, row.k, scenario.loads_filter, scenario.standardized)


def page_data(arena: Arena) -> dict[str, Any]:
    """What the page needs to choose by itself."""
    points = ranked_points(arena)
    baseline = baseline_of(points)
    return {
        "ways": [way._asdict() for way in ways(arena)],
        "baseline": points.index(baseline) if baseline else None,
        "settings": [
            limited_by(point)
            | {
                "name": point.series,
                "qps": point.qps,
                "single_qps": point.row.single_qps,
                "facts": facts_of(point),
                "code": code_of(point),
            }
            for point in points
        ],
    }


def limited_by(point: Point) -> dict[str, float | None]:
    """In the units of the page's controls."""
    memory = None if point.memory is None else point.memory / 1e6
    return {
        "recall": round(point.recall, 12),
        "memory": memory,
        "latency": point.row.latency_p50_ms,
        "build": point.build_seconds,
    }


def winners_table(arenas: Sequence[Arena]) -> TextTable:
    rows = []
    for arena in arenas:
        cells = [Cell(arena.name)]
        for card in (*cards(arena), None, None)[:2]:
            point = card and card.point
            speed = getattr(point.row, card.way.speed) if card and point else None
            cells += [
                Cell(point.series if point else "none" if card else ""),
                figure(speed, number),
            ]
        rows.append(cells)
    columns = [
        "scenario",
        "batches or clients",
        "queries/s",
        "one query at a time",
        "its queries/s",
    ]
    return TextTable(
        columns, rows, f"The fastest at recall {HEADLINE_RECALL} or more."
    ).without_empty_columns()


def not_tried(arenas: Sequence[Arena]) -> str:
    results = {id(p.results): p.results for arena in arenas for p in arena.points}.values()
    ran = {point.row.algorithm for arena in arenas for point in arena.points}
    absent = dict.fromkeys(name for each in results for name in each.scenario.untried)
    ended = dict.fromkeys(
        r.algorithm for each in results for r in each.rows if r.algorithm not in ran
    )
    parts = [
        f"{', '.join(names)} ({why})"
        for why, names in (("not installed", absent), ("skipped or failed", ended))
        if names
    ]
    scope = "Only the algorithms and settings below were tried."
    return f"Not tried: {'; '.join(parts)}." if parts else scope
