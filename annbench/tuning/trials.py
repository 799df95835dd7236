"""Measuring and scoring settings of one live index, on part of the queries."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench.algorithm import Params
from annbench.containment.child import ChildError
from annbench.running.live_job import LiveJob, Measurement
from annbench.running.timing import Sampling
from annbench.scoring import Scorer
from annbench.tuning.deadline import Clock
from annbench.tuning.goal import Goal

GLANCE_QUERIES = 300
MARGIN_ERRORS = 2.33 * math.sqrt(2)
"""In standard errors: one-sided 99%, for the difference between two samples of one size."""


@dataclass(frozen=True)
class Trial:
    params: Params
    measured: Measurement
    recalls: NDArray[Any]
    """Per query, from 0 to 1."""
    right: NDArray[Any] | None
    """Whether each query was classified correctly."""
    goal: Goal

    @property
    def marks(self) -> NDArray[Any]:
        """Per query, the score that the goal is about."""
        return self.recalls if self.right is None or self.goal.score == "recall" else self.right

    @property
    def score(self) -> float:
        return float(self.marks.mean())

    @property
    def margin(self) -> float:
        """How much less as many other queries may score.

        The 1 stands for a query that fails altogether, which a small sample may happen to lack.
        """
        count = len(self.marks)
        return MARGIN_ERRORS * math.sqrt(count * self.marks.var() + 1) / count

    @property
    def assured(self) -> float:
        return self.score - self.margin

    @property
    def flawless(self) -> bool:
        return bool(self.recalls.min() == 1)

    @property
    def batch_seconds(self) -> float:
        """Per query."""
        return median(self.measured.timing.pass_seconds) / len(self.recalls)

    @property
    def cost(self) -> float:
        """Seconds per query, as the goal's objective counts them."""
        if self.goal.objective == "throughput":
            return self.batch_seconds
        return median(self.measured.timing.latency_seconds or [math.inf])


def limit(live: LiveJob, clock: Clock, out_of_time: Callable[[], bool]) -> None:
    """End the worker when this says so, and not after a fixed time for each step."""
    live.child.seconds, live.child.out_of_time = math.inf, out_of_time
    live.child.on_notice = clock.stop_for


class Trials:
    """The first `usable` queries are for tuning. As many after them are only for `confirm`.

    A setting that raises gives None. If the worker is lost, that raises `ChildError`.
    """

    def __init__(
        self, live: LiveJob, scorer: Scorer, goal: Goal, usable: int, own_order: bool = False
    ) -> None:
        self.goal, self.usable, self._own_order = goal, usable, own_order
        self._live, self._scorer = live, scorer
        self._brief = Sampling(0, 0.01 if goal.objective == "latency" else 0, 0.03)
        self.made: list[Trial] = []
        """On tuning queries."""
        self.error: ChildError | None = None

    def glance(self, params: Params) -> Trial | None:
        return self.measure(params, min(GLANCE_QUERIES, self.usable))

    def measure(self, params: Params, count: int) -> Trial | None:
        if trial := self._trial(params, slice(count), self._brief):
            self.made.append(trial)
        return trial

    def confirm(self, params: Params, count: int) -> Trial | None:
        """Timed as a run would time it."""
        return self._trial(params, slice(self.usable, self.usable + count), Sampling())

    def _trial(self, params: Params, rows: slice, sampling: Sampling) -> Trial | None:
        try:
            measured = self._live.measure(params, sampling, rows)
        except ChildError as error:
            if not self._live.alive:
                raise
            self.error = error
            return None
        reference = self._scorer.reference
        ids = np.full(reference.truth.shape, -1, np.int32)
        ids[rows] = measured.timing.ids
        marks = self._scorer.mark(ids, self._own_order)
        right = None if marks.votes is None else (marks.votes == reference.labels)[rows]
        return Trial(params, measured, marks.hits[rows] / len(ids[0]), right, self.goal)
