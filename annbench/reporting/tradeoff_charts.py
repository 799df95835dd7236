"""Charts of quality against throughput."""

import json
import math
from collections.abc import Callable, Iterator, Sequence

from annbench.reporting.chart_style import Looks, Spec, by_algorithm, datum, layered, log_axis
from annbench.reporting.ranking import Arena, Point, by_series, frontier
from annbench.reporting.sections import Chart
from annbench.reporting.words import score

RECALL_TICKS = (0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999, 0.99999, 0.999999)
HEIGHT = 380


def tradeoff_charts(arena: Arena, looks: Looks) -> Iterator[Chart]:
    for metric, points in arena.by_metric().items():
        yield _recall_chart(metric, points, looks)
    if classifiers := [point for point in arena.points if point.row.accuracy is not None]:
        yield _accuracy_chart(classifiers, looks)


def _nines(recall: float) -> float:
    """0.9 lies at 1, 0.99 at 2, and so on."""
    return -math.log10(1 - recall)


def _recall_chart(metric: str, points: Sequence[Point], looks: Looks) -> Chart:
    inexact = [_nines(point.recall) for point in points if point.recall < 1]
    left, right = max(min([*inexact, 1]) - 0.1, 0), max([*inexact, 2]) + 0.1
    exact = right + (right - left) / 8
    ticks = {_nines(tick): f"{tick:g}" for tick in RECALL_TICKS if left <= _nines(tick) <= right}
    ticks[exact] = "1"
    x = {
        "title": "recall (spread out towards 1)",
        "scale": {"domain": [left, exact], "nice": False, "zero": False, "padding": 10},
        "axis": {
            "values": list(ticks),
            "labelExpr": f"{json.dumps(list(ticks.values()))}[indexof({list(ticks)}, datum.value)]",
        },
    }
    caption = "Up and to the right is better. A line joins an algorithm's best settings."
    spec, legend = _scatter(points, lambda p: _nines(p.recall) if p.recall < 1 else exact, x, looks)
    return Chart(f"recall-{metric}", f"Recall against throughput, {metric}", caption, spec, legend)


def _accuracy_chart(points: Sequence[Point], looks: Looks) -> Chart:
    x = {"title": "accuracy", "scale": {"zero": False, "padding": 14, "nice": False}}
    x["axis"] = {"tickCount": 6, "format": ".4~f"}
    spec, legend = _scatter(points, lambda point: point.row.accuracy or 0, x, looks)
    sources = {point.row.metric: point.results for point in points}
    exact = {metric: results.exact_accuracy(metric) or 0 for metric, results in sources.items()}
    middle = (
        min(point.row.accuracy or 0 for point in points)
        + max(point.row.accuracy or 0 for point in points)
    ) / 2
    for line, (metric, accuracy) in enumerate(exact.items()):
        side, offset = ("right", -5) if accuracy >= middle else ("left", 5)
        shared = {
            "data": {"values": [{"x": accuracy}]},
            "encoding": {"x": {"field": "x", "type": "quantitative"}},
        }
        label = {"text": f"exact k-NN, {metric}", "align": side, "dx": offset, "y": 8 + 14 * line}
        spec["layer"] += [
            shared | {"mark": {"type": "rule", "strokeDash": [4, 3], "color": "#555"}},
            shared | {"mark": {"type": "text", "color": "#555", **label}},
        ]
    marked = " and ".join(f"{score(value)} ({metric})" for metric, value in exact.items())
    caption = f"Up and to the right is better. Exact k-NN, dashed, scores {marked}."
    return Chart("accuracy", "Accuracy against throughput", caption, spec, legend)


def _scatter(
    points: Sequence[Point], position: Callable[[Point], float], x: Spec, looks: Looks
) -> tuple[Spec, list[str]]:
    best = {point for series in by_series(points) for point in frontier(series, position)}
    data = [
        datum(point, x=position(point), qps=point.qps, best=point in best, run=point.run_name)
        for point in points
    ]
    names = sorted({point.algorithm for point in points})
    shared = {
        "x": {"field": "x", "type": "quantitative", **x},
        "y": log_axis("qps", "queries per second", [point.qps for point in points]),
        "color": by_algorithm(names, (looks[name].colour for name in names)),
    }
    dashes = {"strokeDash": {"field": "run"}} if points[0].run_name else {}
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
            "opacity": {"condition": {"test": "datum.best", "value": 1}, "value": 0.3},
            "tooltip": {"field": "tip"},
        },
    }
    return layered(data, [lines, marks], HEIGHT), names
