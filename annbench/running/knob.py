"""The search for the effort that reaches a score. Only scores steer it, so it repeats."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from annbench.scoring.recall import TARGETS

NEARLY_COMPLETE = 0.999
UNLIMITED = (None, -1, 0, math.inf)
"""Efforts that by custom mean exact search, which is worth a row even after nearly complete."""
NEGLIGIBLE = 0.001
PLATEAU = 3
"""So many steps of effort with a negligible gain."""

type Scored = tuple[Any, float]
type Measure = Callable[[Any], float | None]
"""The score at an effort, or None if that setting failed."""


class Closeness(NamedTuple):
    """How near above a target an effort should land, in shares of the misses that it allows."""

    enough: float
    aim: float
    efforts: float
    """Efforts within this ratio are not split further."""
    tries: int


ROUGHLY, FINELY = Closeness(0.85, 0.93, 1.05, 3), Closeness(0.97, 0.99, 1.02, 7)


class Knob:
    """One line of settings that differ only in their effort, and what was measured on it."""

    def __init__(self, efforts: Sequence[Any], measure: Measure, thorough: bool = False) -> None:
        """Unless `thorough`, it tries only unlimited efforts once nearly complete or given up."""
        self._efforts, self._measure, self._thorough = efforts, measure, thorough
        self.points: list[Scored] = []
        """Each effort and its score, least effort first."""

    def least_effort(self, target: float) -> int | None:
        """The place in `points` of the first that reaches the target."""
        return next((n for n, (_, score) in enumerate(self.points) if score >= target), None)

    def bracket(self, target: float, give_up: Callable[[], bool] = bool, start: int = 0) -> None:
        """Measure listed efforts, up and then down from `start`, until two straddle the target."""
        settled = False
        for effort in self._efforts[start:]:
            if (settled and effort not in UNLIMITED) or not self._add(len(self.points), effort):
                continue
            score, hopeless = self.points[-1][1], give_up()
            if score >= target or (hopeless and self._thorough):
                break
            settled = hopeless or (score >= NEARLY_COMPLETE and not self._thorough)
        for effort in reversed(self._efforts[:start]):
            if self.least_effort(target) != 0 or not self._add(0, effort):
                break

    def close_in(self, target: float, closeness: Closeness) -> bool:
        """Add efforts between those that straddle the target. False if one was refused."""
        fell_short = False
        for tries in range(closeness.tries):
            pairs = enumerate(pairwise(self.points), start=1)
            if not (place := next((n for n, (a, b) in pairs if a[1] < target <= b[1]), 0)):
                break
            # Where the score follows no power law, interpolating alone creeps up from below.
            stride = 0.5 if fell_short and tries >= ROUGHLY.tries else 0.05
            below, above = self.points[place - 1 : place + 1]
            effort = _effort_between(below, above, target, closeness, stride)
            if effort is None:
                break
            if not self._add(place, effort):
                return False
            fell_short = self.points[place][1] < target
        return True

    def levelled_off(self, steps: int = PLATEAU) -> bool:
        """It rose, then stayed put for some steps. A flat start is efforts too low to matter."""
        scores = [score for _, score in self.points]
        if len(scores) <= steps + 1:
            return False
        gain, rise = scores[-1] - scores[-1 - steps], scores[-1 - steps] - scores[0]
        flat = gain < min(NEGLIGIBLE, (1 - scores[-1]) / 10)
        return flat and (rise > NEGLIGIBLE or len(scores) > 2 * PLATEAU + 1)

    def _add(self, place: int, effort: Any) -> bool:
        if (score := self._measure(effort)) is not None:
            self.points.insert(place, (effort, score))
        return score is not None


def sweep(efforts: Sequence[Any], measure: Measure, max_recall: float, capped: bool) -> bool:
    """Measure `efforts` in order up to `max_recall`, then close in on each target within it.

    It ends on a plateau, and then gives True; sooner if it is `capped` by another parameter.
    """
    knob = Knob(efforts, measure)
    knob.bracket(max_recall, partial(knob.levelled_off, PLATEAU - capped))
    levelled = knob.levelled_off(PLATEAU - capped)
    all(knob.close_in(target, ROUGHLY) for target in TARGETS if target <= max_recall)
    return levelled


def _effort_between(
    below: Scored, above: Scored, target: float, closeness: Closeness, stride: float
) -> Any:
    """An untried effort that should just reach the target; None if `above` is close enough."""
    (start, low), (end, high) = below, above
    if 1 - high >= closeness.enough * (1 - target):
        return None
    share = share_of_way(low, high, 1 - closeness.aim * (1 - target))
    return effort_at(start, end, min(max(share, stride), 0.95), closeness.efforts)


def share_of_way(low: float, high: float, target: float) -> float:
    """How far between two scores a target lies. Misses fall roughly as a power of the effort."""
    if not low < min(target, high) or target == 1:
        return 1.0
    return math.log((1 - low) / (1 - target)) / math.log(
        (1 - low) / max(1 - high, (1 - target) / 20)
    )


def effort_at(start: Any, end: Any, share: float, close: float = ROUGHLY.efforts) -> Any:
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
