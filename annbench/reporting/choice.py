"""The setting to take, with all that a decision needs. choice.js chooses again under limits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from annbench._util.python_text import literal
from annbench.reporting.code import index_lines, program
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

UNLOADED = ["# vectors, queries and labels are your own.", "row_ids = None  # or your own"]
"""For a run of 0.1.0, which did not record how to load its data."""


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
    return program(point.results.scenario.loading or UNLOADED, _own_lines(point))


def _own_lines(point: Point) -> list[str]:
    row, scenario = point.row, point.results.scenario
    keywords: dict[str, Any] = {
        "metric": row.metric,
        "seed": point.results.run.seed,
        "threads": row.threads,
    }
    keywords |= {"plugins": file} if (file := scenario.plugin_files.get(row.algorithm)) else {}
    labelled = row.algorithm in scenario.given_labels
    keywords |= (
        {"task": "regression" if scenario.regression else "classification"} if labelled else {}
    )
    filtered = scenario.loads_filter
    return index_lines(
        literal(row.algorithm),
        row.k,
        keywords,
        row.build_params,
        row.query_params,
        labelled,
        filtered,
    )


def page_data(arena: Arena) -> dict[str, Any]:
    """What the page needs to choose by itself."""
    points = ranked_points(arena)
    baseline = baseline_of(points)
    return {
        "loading": program(arena.scenario.loading or UNLOADED),
        "ways": [way._asdict() for way in ways(arena)],
        "baseline": points.index(baseline) if baseline else None,
        "settings": [
            limited_by(point)
            | {
                "name": point.series,
                "qps": point.qps,
                "single_qps": point.row.single_qps,
                "facts": facts_of(point),
                "code": "\n".join(_own_lines(point)),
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
