"""How one algorithm changed between two runs, allowing for noise. See docs/reports.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench.reporting.ranking import Point, frontier, most_accurate
from annbench.results import Row
from annbench.results.records import params_json
from annbench.scoring import paired_p_value

TOLERANCE = 0.15
"""The share of throughput that may be lost to noise."""
SCORE_MARGINS = {"recall": 0.01, "accuracy": 0.005}
SIGNIFICANCE = 0.01
# A build is timed once, so it gets more room than a search.
BUILD_FACTOR = 1.25
BUILD_SECONDS = 0.25

Pair = tuple[Point, Point]


@dataclass
class Change:
    algorithm: str
    metric: str
    throughput: float | None = None
    """New over base, as is `build`. `scores` are new minus base."""
    build: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    worse: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def identity(row: Row) -> tuple[str, str, str]:
    return row.algorithm, params_json(row.build_params), params_json(row.query_params)


def measure(change: Change, base: Sequence[Point], new: Sequence[Point], tolerance: float) -> None:
    """Fill in `change` from one algorithm's settings in both runs."""
    learned = base[0].row.learns_metric
    successors = {identity(point.row): point for point in new}
    pairs = [(old, successors[key]) for old in base if (key := identity(old.row)) in successors]
    if not pairs:
        best = most_accurate if learned else lambda points: frontier(points)[-1]
        pairs = [(best(base), best(new))]

    def ratio(speed: Callable[[Point], float]) -> float:
        if learned:
            return geometric_mean(speed(after) / speed(before) for before, after in pairs)
        return _at_equal_recall(*([replace(p, qps=speed(p)) for p in run] for run in (base, new)))

    change.throughput = ratio(lambda point: point.qps)
    before, after = _build_seconds(pairs)
    change.build = after / before if before else None
    if len({point.row.machine for point in (*base, *new)}) > 1:
        change.remarks.append("times not judged: the machines differ")
    else:
        _judge_throughput(change, change.throughput, ratio(lambda p: p.best_qps), 1 - tolerance)
        if after > before * max(BUILD_FACTOR, 1 / (1 - tolerance)) + BUILD_SECONDS:
            change.worse.append("slower build")
    if not learned:
        _judge_score(change, "recall", pairs, lambda p: np.asarray(p.row.hits))
    if base[0].row.accuracy is not None:
        _judge_score(change, "accuracy", pairs, Point.right)


def _at_equal_recall(base: Sequence[Point], new: Sequence[Point]) -> float:
    """The mean ratio between the two frontiers, over the recalls that both runs cover."""
    recalls = [[point.recall for point in run] for run in (base, new)]
    highest = min(map(max, recalls))
    lowest = min(max(map(min, recalls)), highest)
    levels = np.unique(np.clip(np.concatenate(recalls), lowest, highest))
    before, after = (
        np.interp(levels, [p.recall for p in line], np.log([p.qps for p in line]))
        for line in (frontier(base), frontier(new))
    )
    return float(np.exp(np.mean(after - before)))


def _build_seconds(pairs: Sequence[Pair]) -> tuple[float, float]:
    """Summed over indexes, each counted once."""
    builds = {params_json(before.row.build_params): (before, after) for before, after in pairs}
    return (
        sum(before.build_seconds for before, _ in builds.values()),
        sum(after.build_seconds for _, after in builds.values()),
    )


def _judge_throughput(change: Change, median: float, best: float, floor: float) -> None:
    """Interference only ever slows a pass, so the fastest passes must agree with the medians."""
    if max(median, best) < floor:
        change.worse.append("slower")
    elif min(median, best) > 1 / floor:
        change.remarks.append("faster")
    elif median < floor:
        change.remarks.append("too noisy to call")


def _judge_score(
    change: Change, name: str, pairs: Sequence[Pair], marks: Callable[[Point], NDArray[Any]]
) -> None:
    """Over all shared settings, and at the one that was best, where a loss matters most."""

    def shift(chosen: Sequence[Pair]) -> tuple[float, bool]:
        mean = fmean(getattr(new.row, name) - getattr(old.row, name) for old, new in chosen)
        before, after = (
            np.sum([marks(p) for p in run], axis=0) for run in zip(*chosen, strict=True)
        )
        p_value = paired_p_value(before, after)
        return mean, abs(mean) >= SCORE_MARGINS[name] and p_value < SIGNIFICANCE

    top = max(pairs, key=lambda pair: getattr(pair[0].row, name))
    overall, real = shift(pairs)
    losses = [mean for mean, is_real in ((overall, real), shift([top])) if is_real and mean < 0]
    change.scores[name] = min(losses, default=overall)
    if losses:
        change.worse.append(f"lower {name}")
    elif real:
        change.remarks.append(f"higher {name}")
