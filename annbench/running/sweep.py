"""Which values of the effort knob to measure. It depends on recall alone, so it repeats."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

TARGETS = (0.9, 0.95, 0.99)
NEARLY_COMPLETE = 0.9995
UNLIMITED = (None, -1, 0, math.inf)
"""Efforts that by custom mean exact search, which is worth a row even after nearly complete."""
NEGLIGIBLE = 0.001
ADDED_PER_TARGET = 3
CLOSE_MISSES = 0.85
"""A setting is close above a target if it has at least this share of the misses allowed."""
AIMED_MISSES = 0.93
CLOSE_EFFORTS = 1.05

Measure: TypeAlias = Callable[[Any], float | None]
"""The recall at an effort, or None if that setting failed."""


def sweep(
    efforts: Sequence[Any],
    listed: Measure,
    added: Measure,
    max_recall: float = 1.0,
    capped: bool = False,
) -> None:
    """Measure `efforts` in order up to `max_recall`, then close in on each target within it.

    A sweep that is `capped` by another parameter also ends once recall has stopped rising.
    """
    points: list[tuple[Any, float]] = []
    for effort in efforts:
        if points and points[-1][1] >= NEARLY_COMPLETE and effort not in UNLIMITED:
            continue
        if (recall := listed(effort)) is None:
            continue
        points.append((effort, recall))
        recalls = [recall for _, recall in points]
        if recall >= max_recall or (capped and _levelled_off(recalls)):
            break
    for target in (target for target in TARGETS if target <= max_recall):
        for _ in range(ADDED_PER_TARGET):
            crossings = (
                place
                for place, (below, above) in enumerate(pairwise(points), start=1)
                if below[1] < target <= above[1]
            )
            if not (place := next(crossings, 0)):
                break
            if (effort := effort_between(points[place - 1], points[place], target)) is None:
                break
            if (recall := added(effort)) is None:
                return
            points.insert(place, (effort, recall))


def _levelled_off(recalls: Sequence[float]) -> bool:
    """It rose, then stayed put for two steps. A flat start is only efforts too low to matter."""
    return len(recalls) > 3 and recalls[-1] - recalls[-3] < NEGLIGIBLE < recalls[-3] - recalls[0]


def effort_between(below: tuple[Any, float], above: tuple[Any, float], target: float) -> Any:
    """An untried effort that should just reach `target`, between two (effort, recall) points.

    None if `above` is close enough already, or if no value lies between. The share of misses
    falls roughly as a power of the effort, so both are interpolated as logarithms.
    """
    (start, low_recall), (end, high_recall) = below, above
    if 1 - high_recall >= CLOSE_MISSES * (1 - target):
        return None
    aim = AIMED_MISSES * (1 - target)
    most, least = 1 - low_recall, max(1 - high_recall, aim / 20)
    share = min(max(math.log(most / aim) / math.log(most / least), 0.05), 0.95)
    return effort_at(start, end, share)


def effort_at(start: Any, end: Any, share: float, close: float = CLOSE_EFFORTS) -> Any:
    """An effort this share of the way between two; None if their ratio is within `close`."""
    if not all(type(effort) in (int, float) and 0 <= effort < math.inf for effort in (start, end)):
        return None
    if max(start, end) <= close * min(start, end):
        return None
    guess = start * (end / start) ** share if start and end else start + share * (end - start)
    smaller, larger = sorted((start, end))
    if isinstance(start, int) and isinstance(end, int):
        effort = min(max(round(guess), smaller + 1), larger - 1)
    else:
        effort = float(f"{guess:.3g}")
    return effort if smaller < effort < larger else None
