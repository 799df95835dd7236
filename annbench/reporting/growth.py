"""How costs grow with the rows, and a forecast for ten times as many."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from annbench.reporting.ranking import (
    HEADLINE_RECALL,
    Arena,
    Point,
    by_series,
    fastest_at,
    frontier,
    grouped,
    workload_words,
)
from annbench.reporting.sections import Cell, TextTable, figure
from annbench.reporting.words import duration, number, size

FORECAST_FACTOR = 10
LEAST_SEARCH_GROWTH = 0.5
"""Search time is forecast to grow at least as this power of the rows: large indexes miss caches."""


class Size(NamedTuple):
    rows: float
    build_seconds: float
    serving_bytes: float
    qps: float


def growth_tables(arenas: Sequence[Arena]) -> Iterator[TextTable]:
    """One for each group of arenas that differ only in their number of rows."""

    def other_conditions(point: Point) -> tuple[object, ...]:
        own, row = point.results.scenario, point.row
        return (
            own.dataset,
            own.dimensions,
            own.metric,
            own.k,
            row.threads,
            row.machine,
            own.standardized,
            workload_words(own),
        )

    ranked = [point for arena in arenas for own in arena.by_metric().values() for point in own]
    for (dataset, _, metric, k, *_), points in grouped(ranked, other_conditions).items():
        rows = []
        for series in by_series(points):
            sizes = sorted(
                filter(None, map(_at_target, grouped(series, lambda p: p.row.rows).values()))
            )
            if len(sizes) > 1:
                rows += [_cells(series[0].series, each, "measured") for each in sizes]
                rows.append(_cells(series[0].series, forecast(sizes), "forecast"))
        if rows:
            caption = (
                f"On {dataset}, {metric}, k={k}, at recall {HEADLINE_RECALL}. A forecast is "
                "extrapolated from the sizes above it, and can be wrong by a factor of two or more."
            )
            yield TextTable(
                ["algorithm", "rows", "build", "serving", "queries/s", "kind"], rows, caption
            )


def forecast(sizes: Sequence[Size]) -> Size:
    """A build grows as n log n and memory as n, each from a fixed start; search as a power of n."""
    rows, seconds, memory, qps = np.array(sizes).T
    wanted = FORECAST_FACTOR * rows[-1]

    def extended(values: Sequence[float], law: Callable[[float], float]) -> float:
        slope = max(np.polyfit(list(map(law, rows)), values, 1)[0], values[-1] / law(rows[-1]) / 3)
        return float(values[-1] + slope * (law(wanted) - law(rows[-1])))

    power = np.clip(-np.polyfit(np.log(rows), np.log(qps), 1)[0], LEAST_SEARCH_GROWTH, 1)
    build = extended(seconds, lambda n: n * np.log(n))
    return Size(wanted, build, extended(memory, float), qps[-1] / FORECAST_FACTOR**power)


def _at_target(points: Sequence[Point]) -> Size | None:
    """With the throughput interpolated to the recall, since settings land unevenly above it."""
    if (best := fastest_at(points, HEADLINE_RECALL)) is None:
        return None
    line = frontier(points)
    qps = np.exp(
        np.interp(HEADLINE_RECALL, [p.recall for p in line], np.log([p.qps for p in line]))
    )
    memory = best.memory or 0
    return Size(best.row.rows, best.build_seconds, memory, float(qps))


def _cells(name: str, found: Size, kind: str) -> list[Cell]:
    figures = map(figure, found, ("{:,.0f}".format, duration, size, number), strict=True)
    return [Cell(name), *figures, Cell(kind)]
