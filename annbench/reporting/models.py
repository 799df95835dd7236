"""Which k, metric, scaling and vote predict best, across a run's scenarios."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench.reporting.accuracy import SIGNIFICANCE, in_context
from annbench.reporting.chart_style import COLOURS, CONFIG
from annbench.reporting.ranking import Point, grouped, most_accurate, reaches
from annbench.reporting.sections import Cell, Chart, Finding, TextTable, figure
from annbench.reporting.words import listed, number, score
from annbench.scoring import paired_p_value
from annbench.scoring.statistics import gain_p_value, r_squared

MOST_LINES = 8


def model_groups(points: Sequence[Point]) -> list[list[Point]]:
    """Per set of queries, one point for each model: an algorithm at its most exact."""

    def queries(point: Point) -> tuple[Any, ...]:
        own = point.results.scenario
        return (
            point.run_name,
            own.dataset,
            own.rows,
            own.queries,
            own.folds,
            own.workload_hash,
            own.clients,
        )

    scored = [p for p in points if p.model_score is not None and not p.results.scenario.goal]
    groups = []
    for group in grouped(scored, queries).values():
        if len({id(point.results) for point in group}) > 1:
            models = grouped(group, lambda point: (family(point), point.row.k)).values()
            groups.append([max(own, key=lambda point: (point.recall, point.qps)) for own in models])
    return groups


def family(point: Point) -> str:
    """All that defines a model but its k."""
    row = point.row
    learned = f"{point.name}, " * row.learns_metric
    return (
        f"{learned}{row.metric}, {'standardized' if row.standardized else 'raw'}, {row.vote} vote"
    )


def is_model_grid(points: Sequence[Point], models: Sequence[object]) -> bool:
    """One algorithm under several models, so that there is no race between algorithms."""
    return len({point.series for point in points}) == 1 and bool(models)


def score_name(point: Point) -> str:
    return "R²" if point.row.accuracy is None else "accuracy"


def interval(point: Point) -> tuple[float, float]:
    row: Any = point.row
    return (
        (row.r2_low, row.r2_high) if row.accuracy is None else (row.accuracy_low, row.accuracy_high)
    )


def p_value(first: Point, second: Point) -> float:
    """Of a paired test on each query."""
    if first.row.accuracy is not None:
        return paired_p_value(first.right(), second.right())
    own, other = _squared_errors(first), _squared_errors(second)
    return gain_p_value(other[: len(own)] - own[: len(other)])  # one may have answered fewer


def score_sentences(point: Point) -> list[str]:
    low, high = map(score, interval(point))
    first = (
        f"Its {score_name(point)} is {score(point.model_score or 0)} (95% interval {low} to "
        f"{high})."
    )
    if point.row.accuracy is not None:
        return [first, *in_context(point)]
    guesses = np.concatenate(
        [each.baseline() for each in point.results.references[point.row.metric]]
    )
    misses = np.square(_targets(point) - guesses[: len(_targets(point))])
    gains = misses - _squared_errors(point)
    better = gains.mean() > 0 and gain_p_value(gains) <= SIGNIFICANCE
    guessing = f"always answering the mean, which has {number(float(np.sqrt(misses.mean())))}"
    return [
        first,
        f"Its RMSE is {number(point.row.rmse or 0)}: "
        f"{'' if better else 'no '}better than {guessing}.",
    ]


def units_caveat(points: Sequence[Point]) -> str:
    """Empty unless the features' units may be all that sets these models apart."""
    if not points[0].results.scenario.unlike_units or any(p.row.standardized for p in points):
        return ""
    return (
        "The features have unlike units, which may be all that it shows: "
        "add --scaling raw,standardized."
    )


def best_model(points: Sequence[Point], where: str) -> Finding:
    best = most_accurate(points)
    others = sorted((p for p in points if p is not best), key=lambda p: -(p.model_score or 0))
    sentences = score_sentences(best)
    # The best of many leads by chance too, so each test must pass at a share of the usual level.
    close = [other for other in others if p_value(best, other) > SIGNIFICANCE / len(others)]
    if close:
        names = listed((f"k={p.row.k} {family(p)}" for p in close[:2]), most=3)
        sentences.append(
            f"By paired tests, {len(close)} of the {len(others)} others are too close to "
            f"call, such as {names}."
        )
    elif others:
        sentences.append(f"It leads all {len(others)} others in paired tests.")
    beaten = {family(p) for p in others} - {family(p) for p in (best, *close)}
    if beaten and close:
        sentences.append(f"Behind it at every k: {'; '.join(sorted(beaten))}.")
    sentences.append(units_caveat(points))
    return Finding(
        f"Best model{where}: k={best.row.k}, {family(best)}.", " ".join(filter(None, sentences))
    )


def models_table(points: Sequence[Point]) -> TextTable:
    ks, rows = sorted({point.row.k for point in points}), []
    for name, own in _families(points).items():
        scores = {point.row.k: point.model_score for point in own}
        rows.append([Cell(name), *(figure(scores.get(k), score) for k in ks)])
    exact = all(reaches(point, 1) or point.row.learns_metric for point in points)
    caption = (
        f"The {score_name(points[0])} of each "
        f"model{'' if exact else ', at the highest recall that was measured'}."
    )
    return TextTable(["model", *(f"k={k}" for k in ks)], rows, caption)


def _score_datum(model: str, point: Point) -> dict[str, Any]:
    (low, high), value, k = interval(point), point.model_score or 0, point.row.k
    tip = {"model": model, "k": str(k), score_name(point): score(value)}
    tip["95%"] = f"{score(low)} to {score(high)}"
    return {
        "model": model,
        "k": k,
        "score": value,
        "low": low,
        "high": high,
        "best": True,
        "tip": tip,
    }


def score_against_k(points: Sequence[Point]) -> Iterator[Chart]:
    shown = dict(list(_families(points).items())[:MOST_LINES])
    if len({point.row.k for point in points}) < 2:
        return
    name, baseline = score_name(points[0]), _baseline(points[0])
    data = [_score_datum(model, point) for model, own in shown.items() for point in own]
    shared: dict[str, Any] = {
        "x": {
            "field": "k",
            "type": "ordinal",
            "axis": {"labelAngle": 0},
            "scale": {"type": "band", "paddingInner": 0.5},
        },
        "xOffset": {"field": "model", "sort": list(shown)},
        "y": {"field": "score", "type": "quantitative", "title": name, "scale": {"zero": False}},
        "color": {
            "field": "model",
            "scale": {"domain": list(shown), "range": COLOURS},
            "legend": {"labelLimit": 420, "symbolOpacity": 1},
        },
    }
    rule = {"data": {"values": [{"score": baseline}]}, "encoding": {"y": shared["y"]}}
    label = f"always the {'majority class' if name == 'accuracy' else 'mean'}"
    layers = [
        {
            "mark": {"type": "rule", "opacity": 0.45},
            "encoding": shared | {"y": shared["y"] | {"field": "low"}, "y2": {"field": "high"}},
        },
        {"mark": {"type": "line", "strokeWidth": 1.5}, "encoding": shared},
        {"mark": {"type": "point", "filled": True, "opacity": 1}, "encoding": shared},
        rule | {"mark": {"type": "rule", "strokeDash": [4, 3], "color": "#888"}},
        rule
        | {
            "mark": {
                "type": "text",
                "text": label,
                "x": 6,
                "dy": -8,
                "align": "left",
                "color": "#888",
            }
        },
    ]
    caption = f"Bars are 95% intervals. The dashed line is the baseline, at {score(baseline)}."
    spec = {"data": {"values": data}, "layer": layers, "height": 340, "config": CONFIG}
    yield Chart(
        "models",
        f"{name[0].upper()}{name[1:]} against k",
        caption,
        spec,
        about=points[0].results.scenario.dataset,
    )


def _families(points: Sequence[Point]) -> dict[str, list[Point]]:
    """The best first."""
    return grouped(sorted(points, key=lambda point: -(point.model_score or 0)), family)


def _baseline(point: Point) -> float:
    folds: Any = point.results.references[point.row.metric]
    if point.row.accuracy is None:
        return float(np.mean([r_squared(each.labels, each.baseline()) for each in folds]))
    return float(np.mean([(each.labels == each.baseline()).mean() for each in folds]))


def _targets(point: Point) -> NDArray[Any]:
    return np.asarray(point.results.per_query("labels", point.row))


def _squared_errors(point: Point) -> NDArray[Any]:
    return np.asarray(np.square(_targets(point) - point.row.votes))
