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
SCORE_MARGINS = {"recall": 0.01, "accuracy": 0.005, "r2": 0.01}
SIGNIFICANCE = 0.01
# A build is timed once, so it gets more room than a search.
BUILD_FACTOR = 1.25
BUILD_SECONDS = 0.25
SINGLE_FACTOR = 2.0  # one-query calls are timed for a twentieth of a second
MEMORY_FACTOR, MEMORY_BYTES = 1.25, 2e6

Pair = tuple[Point, Point]
Figure = Callable[[Point], float]


@dataclass
class Change:
    algorithm: str
    metric: str
    scenario: str = ""
    throughput: float | None = None
    """New over base, as are `build` and `memory`. `scores` are new minus base."""
    build: float | None = None
    memory: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    worse: list[str] = field(default_factory=list)
    better: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def identity(row: Row) -> tuple[str, str, str]:
    return row.algorithm, params_json(row.build_params), params_json(row.query_params)


def measure(
    change: Change, base: Sequence[Point], new: Sequence[Point], tolerance: float | None
) -> None:
    """Fill in `change` from one algorithm's settings. With no `tolerance`, by quality alone."""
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

    if tolerance is not None:
        change.throughput = ratio(lambda point: point.qps)
        before, after = _build_seconds(pairs, lambda point: point.build_seconds)
        change.build = after / before if before else None
        if len({point.row.machine for point in (*base, *new)}) > 1:
            change.remarks.append("times not judged: the machines differ")
        else:
            _judge_times(change, pairs, ratio, 1 - tolerance)
        _judge_memory(change, pairs)
    if not learned:
        tops = [(frontier(base)[-1], frontier(new)[-1])]
        _judge_score(change, "recall", pairs, lambda p: np.asarray(p.row.hits), tops)
    if base[0].row.accuracy is not None:
        _judge_score(change, "accuracy", pairs, Point.right, [])
    elif base[0].row.r2 is not None:
        _judge_score(
            change,
            "r2",
            pairs,
            lambda p: (
                -abs(np.asarray(p.row.votes) - np.asarray(p.results.per_query("labels", p.row)))
            ),
            [],
        )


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


def _build_seconds(pairs: Sequence[Pair], new_seconds: Figure) -> tuple[float, float]:
    """Summed over indexes, each counted once."""
    builds = {params_json(before.row.build_params): (before, after) for before, after in pairs}
    return (
        sum(before.build_seconds for before, _ in builds.values()),
        sum(new_seconds(after) for _, after in builds.values()),
    )


def _judge_times(
    change: Change, pairs: Sequence[Pair], ratio: Callable[[Figure], float], floor: float
) -> None:
    """A loss counts only if it holds for the fastest passes too, less what other work explains."""
    results = pairs[0][1].results
    new_busy = max(after.row.interference for _, after in pairs)

    def excused(speed: Figure) -> float:
        return ratio(lambda p: speed(p) * (p.row.interference if p.results is results else 1))

    median, best = ratio(lambda point: point.qps), excused(lambda point: point.best_qps)
    losses = {"slower": (median < floor, best < floor)}
    if all(point.row.latency_p50_ms for pair in pairs for point in pair):
        single = ratio(lambda point: 1 / (point.row.latency_p50_ms or 1)) * SINGLE_FACTOR
        losses["slower one query at a time"] = single < floor, single * new_busy < floor
    before, after = _build_seconds(pairs, lambda point: point.build_seconds)
    quiet = _build_seconds(pairs, lambda point: point.build_seconds / point.row.build_interference)
    most = before * max(BUILD_FACTOR, 1 / floor) + BUILD_SECONDS
    # A build is timed once, so it shares the doubt about the passes around it.
    losses["slower build"] = after > most, quiet[1] * min(median / best, 1) > most
    change.worse += [name for name, (seen, sure) in losses.items() if seen and sure]
    if not change.worse and any(seen for seen, _ in losses.values()):
        change.remarks.append("too noisy to call")
    elif min(median, ratio(lambda point: point.best_qps)) > 1 / floor:
        change.better.append("faster")
    if before > after * max(BUILD_FACTOR, 1 / floor) + BUILD_SECONDS:
        change.better.append("faster build")


def _judge_memory(change: Change, pairs: Sequence[Pair]) -> None:
    """By the index that grew most. A run of 0.1.0 has only `index_bytes`."""
    serving = all(point.row.serving_bytes is not None for pair in pairs for point in pair)
    sizes = [
        [p.row.serving_bytes if serving else p.row.index_bytes for p in pair] for pair in pairs
    ]
    if known := [(old, now) for old, now in sizes if old is not None and now is not None]:
        old, now = max(known, key=lambda size: size[1] - MEMORY_FACTOR * size[0])
        change.memory = now / old if max(old, now) > MEMORY_BYTES and old else None
        if now > MEMORY_FACTOR * old + MEMORY_BYTES:
            change.worse.append("more memory")
        elif old > MEMORY_FACTOR * now + MEMORY_BYTES:
            change.better.append("less memory")


def _judge_score(
    change: Change,
    name: str,
    pairs: Sequence[Pair],
    marks: Callable[[Point], NDArray[Any]],
    tops: Sequence[Pair],
) -> None:
    """Over all shared settings, at the one that was best, and between the `tops` of both runs."""

    def shift(chosen: Sequence[Pair]) -> tuple[float, bool]:
        mean = fmean(getattr(new.row, name) - getattr(old.row, name) for old, new in chosen)
        runs = [[marks(point) for point in run] for run in zip(*chosen, strict=True)]
        answered = min(len(own) for run in runs for own in run)
        before, after = (np.sum([own[:answered] for own in run], axis=0) for run in runs)
        p_value = paired_p_value(before, after)
        return mean, abs(mean) >= SCORE_MARGINS[name] and p_value < SIGNIFICANCE

    top = max(pairs, key=lambda pair: getattr(pair[0].row, name))
    overall, real = shift(pairs)
    shifts = [(overall, real), *(shift([pair]) for pair in (top, *tops))]
    losses = [mean for mean, is_real in shifts if is_real and mean < 0]
    change.scores[name] = min(losses, default=overall)
    if losses:
        change.worse.append(f"lower {name}")
    elif real:
        change.better.append(f"higher {name}")
