"""Charts of quality against throughput."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from annbench.reporting.chart_style import (
    FADING,
    Looks,
    Spec,
    by_algorithm,
    datum,
    layered,
    log_axis,
)
from annbench.reporting.ranking import Arena, Point, by_series, frontier
from annbench.reporting.sections import Chart
from annbench.reporting.words import score

DASHES = ((1, 0), (8, 3), (2, 2), (8, 3, 2, 3), (4, 5), (1, 5), (14, 3), (4, 2, 4, 7))
RECALL_TICKS = (0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999, 0.99999, 0.999999)
LEAST_TICKS = 4
MOST_POINTS = 400
"""Beyond this, only each algorithm's best settings are drawn."""


def tradeoff_charts(arena: Arena, looks: Looks) -> Iterator[Chart]:
    for metric, points in arena.by_metric().items():
        yield _recall_chart(metric, points, looks)
    if classifiers := [point for point in arena.points if point.row.accuracy is not None]:
        yield _accuracy_chart(classifiers, looks)


def _nines(share: float) -> float:
    """0.9 lies at 1, 0.99 at 2, and so on."""
    return -math.log10(1 - share)


class _SpreadAxis:
    """An axis of nines, which gives high scores room. A perfect score gets a place at its end."""

    def __init__(self, scores: Sequence[float]) -> None:
        places = [_nines(value) for value in scores if value < 1] or [2]
        self.left, self.right = max(min(places) - 0.03, 0), max(places) + 0.03
        self._perfect = 1 in scores
        self._end = self.right + self._perfect * (self.right - self.left) / 8

    def place(self, value: float) -> float:
        return _nines(value) if value < 1 else self._end

    def round_ticks(self) -> list[float]:
        """Evenly spread scores, with the fewest digits that give enough of them."""
        for digits in (1, 2):
            errors = {float(f"{e:.{digits}g}") for e in np.logspace(-self.left, -self.right, 8)}
            ticks = sorted(1 - error for error in errors)
            if len(self._within(ticks)) >= LEAST_TICKS:
                break
        return ticks

    def _within(self, ticks: Iterable[float]) -> list[float]:
        return [tick for tick in ticks if self.left <= _nines(tick) <= self.right]

    def spec(self, title: str, ticks: Iterable[float]) -> Spec:
        shown = self._within(ticks) + [1] * self._perfect
        labels = {self.place(tick): f"{tick:g}" for tick in shown}
        texts = json.dumps(list(labels.values()))
        return {
            "title": f"{title} (spread out towards 1)",
            "scale": {"domain": [self.left, self._end], "nice": False, "padding": 10},
            "axis": {
                "values": list(labels),
                "labelExpr": f"{texts}[indexof({list(labels)}, datum.value)]",
            },
        }


def _recall_chart(metric: str, points: Sequence[Point], looks: Looks) -> Chart:
    axis = _SpreadAxis([0.9, 0.99, *(point.recall for point in points)])
    x = axis.spec("recall", RECALL_TICKS)
    spec, legend = _scatter(points, lambda point: axis.place(point.recall), x, looks)
    caption = "Up and to the right is better. A line joins an algorithm's best settings."
    return Chart(f"recall-{metric}", f"Recall against throughput, {metric}", caption, spec, legend)


def _accuracy_chart(points: Sequence[Point], looks: Looks) -> Chart:
    sources = {point.row.metric: point.results for point in points}
    exact = {
        m: own for m, results in sources.items() if (own := results.exact_accuracy(m)) is not None
    }
    axis = _SpreadAxis([*exact.values(), *(point.row.accuracy or 0 for point in points)])
    x = axis.spec("accuracy", axis.round_ticks())
    spec, legend = _scatter(points, lambda point: axis.place(point.row.accuracy or 0), x, looks)
    for line, (metric, accuracy) in enumerate(exact.items()):
        place = axis.place(accuracy)
        side, offset = ("right", -5) if 2 * place >= axis.left + axis.right else ("left", 5)
        shared = {
            "data": {"values": [{"x": place}]},
            "encoding": {"x": {"field": "x", "type": "quantitative"}},
        }
        label = {"text": f"exact k-NN, {metric}", "align": side, "dx": offset, "y": 8 + 14 * line}
        spec["layer"] += [
            shared | {"mark": {"type": "rule", "strokeDash": [4, 3], "color": "#888"}},
            shared | {"mark": {"type": "text", "color": "#888", **label}},
        ]
    marked = " and ".join(f"{score(value)} ({metric})" for metric, value in exact.items())
    caption = "Up and to the right is better." + f" Exact k-NN, dashed, scores {marked}." * bool(
        marked
    )
    return Chart("accuracy", "Accuracy against throughput", caption, spec, legend)


def _scatter(
    points: Sequence[Point], position: Callable[[Point], float], x: Spec, looks: Looks
) -> tuple[Spec, list[str]]:
    best = {point for series in by_series(points) for point in frontier(series, position)}
    drawn = sorted(
        (p for p in points if p in best or len(points) <= MOST_POINTS), key=best.__contains__
    )
    data = [datum(point, x=position(point), qps=point.qps, best=point in best) for point in drawn]
    shown = {point.algorithm for point in points}
    names = [name for name in looks if name in shown]
    shared = {
        "x": {"field": "x", "type": "quantitative", **x},
        "y": log_axis("qps", "queries per second", [point.qps for point in points]),
        "color": by_algorithm(names, (looks[name].colour for name in names)),
    }
    by_run = {"field": "run", "scale": {"range": DASHES}, "legend": {"symbolSize": 900}}
    dashes = {"strokeDash": by_run} if points[0].run_name else {}
    lines = {
        "transform": [{"filter": "datum.best"}],
        "mark": {"type": "line", "strokeWidth": 1.5},
        "encoding": {**shared, **dashes},
    }
    marks = {
        "mark": {"type": "point", "filled": True, "size": 70},
        "encoding": {
            **shared,
            "shape": by_algorithm(names, (looks[name].shape for name in names)),
            "opacity": FADING,
        },
    }
    return layered(data, [lines, marks], height=400 if len(points) > 2 else 190), names
