"""What all charts share. They are plain Vega-Lite: names stay in data, never in expressions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from annbench.reporting.choice import limited_by
from annbench.reporting.ranking import Point
from annbench.reporting.words import duration, number, score, setting

Spec = dict[str, Any]

# Okabe and Ito's colour-blind-safe palette, with grey and violet for its black and yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777", "#8e5bd0")
# Five shapes by eight colours tell 40 algorithms apart.
SHAPES = (
    "M-1,0A1,1 0 1,0 1,0A1,1 0 1,0 -1,0Z",
    "M-.9,-.9H.9V.9H-.9Z",
    "M0,-1.2L1.2,.9H-1.2Z",
    "M0,-1.25L1.25,0L0,1.25L-1.25,0Z",
    "M0,1.2L1.2,-.9H-1.2Z",
)
CONFIG = {
    "font": "sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": "#e8e8e8",
        "labelOverlap": "greedy",
        "labelSeparation": 6,
    },
    "legend": {"title": None, "labelFontSize": 12, "labelLimit": 260, "symbolLimit": 0},
}
_PARAMETERS = {"hidden": [], "recall": 0, "memory": 1e300, "latency": 1e300, "build": 1e300}
_OUTSIDE = (
    "datum.recall < recall || datum.memory > memory || datum.latency > latency || datum.build > "
    "build"
)
FADING = {
    "condition": [{"test": _OUTSIDE, "value": 0.18}, {"test": "datum.best", "value": 1}],
    "value": 0.35,
}


class Look(NamedTuple):
    colour: str
    shape: str


Looks = Mapping[str, Look]


def looks(points: Iterable[Point]) -> Looks:
    """An algorithm looks the same in every chart. Legends keep the order of `points`.

    In order of speed, a legend reads as the lines lie, and neighbours differ in colour.
    """
    names = dict.fromkeys(point.algorithm for point in points)
    return dict(zip(names, map(Look, cycle(COLOURS), cycle(SHAPES)), strict=False))


def by_algorithm(names: Sequence[str], values: Iterable[str]) -> Spec:
    return {"field": "algorithm", "scale": {"domain": names, "range": list(values)}}


def datum(point: Point, tips: Mapping[str, str] | None = None, **fields: object) -> Spec:
    """A point as chart data, with its tooltip."""
    row = point.row
    tooltip = {
        "algorithm": point.series,
        "setting": setting(row),
        "metric": f"learned, {row.metric}" if row.learns_metric else row.metric,
        "recall": score(point.recall),
        "accuracy": "" if row.accuracy is None else score(row.accuracy),
        "queries/s": number(point.qps),
        "build": duration(point.build_seconds),
        "method": row.method,
        **(tips or {}),
    }
    tooltip = {name: text for name, text in tooltip.items() if text}
    own = {"algorithm": point.algorithm, "run": point.run_name, "tip": tooltip, "best": True}
    return own | limited_by(point) | fields


def log_axis(field: str, title: str, values: Sequence[float]) -> Spec:
    """Ticks at 1, 2 and 5 over a short range, and at powers of ten over a long one."""
    low, high = min(values) / 1.5, max(values) * 1.5
    steps = (1,) if high / low > 500 else (1, 2, 5) if high / low > 8 else (1, 1.5, 2, 3, 5, 7)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    ticks = [step * 10.0**power for power in powers for step in steps]
    return {
        "field": field,
        "type": "quantitative",
        "title": f"{title} (log scale)",
        "scale": {"type": "log", "domain": [low, high], "nice": False},
        "axis": {
            "values": [tick for tick in ticks if low <= tick <= high],
            "labelExpr": "format(datum.value, datum.value < 1000 ? '~r' : '~s')",
        },
    }


def layered(data: Sequence[Spec], layers: Sequence[Spec], height: int) -> Spec:
    """The page's legend sets a chart's `hidden` parameter, and its controls the others."""
    return {
        "data": {"values": data},
        "params": [{"name": name, "value": value} for name, value in _PARAMETERS.items()],
        "transform": [{"filter": "indexof(hidden, datum.algorithm) < 0"}],
        "layer": layers,
        "height": height,
        "config": CONFIG,
    }
