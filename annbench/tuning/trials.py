"""Measuring and scoring settings of one live index, on part of the queries."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench._util.processes.child import ChildError
from annbench.plugin.protocol import Params
from annbench.results import Answer
from annbench.results.rows import CALLS_FOR_P99, latencies_ms
from annbench.running.engine import Compiled, Engine, RunContext
from annbench.running.timing import Sampling
from annbench.running.worker import IndexSpec
from annbench.scoring import Reference, Ties
from annbench.tuning.deadline import Deadline
from annbench.tuning.goal import Goal
from annbench.workloads import Search

PILOT_QUERIES = 300
MARGIN_ERRORS = 2.33 * math.sqrt(2)
"""In standard errors: one-sided 99%, for the difference between two samples of one size."""


@dataclass(frozen=True)
class Trial:
    answer: Answer
    recalls: NDArray[Any]
    """Per query, from 0 to 1."""
    right: NDArray[Any] | None
    """Whether each query was classified correctly."""
    goal: Goal

    @property
    def params(self) -> Params:
        return self.answer.query_params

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
        return float(np.median(np.asarray(self.answer.pass_seconds))) / len(self.recalls)

    @property
    def p99_ms(self) -> float | None:
        return latencies_ms(self.answer)[1]

    @property
    def cost(self) -> float:
        """Seconds per query, as the goal's objective counts them."""
        if not self.goal.counts_calls:
            return self.batch_seconds
        if self.answer.served_qps and self.goal.objective == "throughput":
            return 1 / self.answer.served_qps
        calls = np.asarray(self.answer.latency_seconds)
        return float(np.median(calls)) if calls.size else math.inf


@dataclass(frozen=True)
class Exam:
    """How a job is judged. The first `fresh` queries only confirm; the rest are for tuning."""

    goal: Goal
    reference: Reference
    fresh: int
    ties: Ties
    own_order: bool
    vote: str = "uniform"


class Trials:
    """A setting that raises gives None. If the index is lost, that raises `ChildError`."""

    def __init__(
        self, context: RunContext, spec: IndexSpec, exam: Exam, seconds: float, patient: bool = True
    ) -> None:
        """If it is `patient`, compiling does not count against its seconds."""

        def compiled(seconds: float) -> None:
            if patient:
                self.deadline.excuse(seconds)
                context.tell(Compiled(seconds))

        self.goal, self._exam, self.deadline = exam.goal, exam, Deadline(seconds)
        self.k = exam.reference.truth.shape[1]
        self.usable = len(exam.reference.truth) - exam.fresh
        self.engine = Engine(context, spec, lambda: self.deadline.left, compiled)
        self.made: list[Trial] = []
        """On tuning queries."""
        self.error: ChildError | None = None

    def measure(self, params: Params, count: int = PILOT_QUERIES) -> Trial | None:
        brief = Sampling(0, 0.01 if self.goal.counts_calls else 0, 0.03)
        if trial := self._trial(params, self._exam.fresh, min(count, self.usable), brief):
            self.made.append(trial)
        return trial

    def confirm(self, params: Params, count: int) -> Trial | None:
        """Timed as a run would time it."""
        sampling = Sampling(
            least_calls=2 * CALLS_FOR_P99 * bool(self.goal.max_p99_ms and not self.goal.clients)
        )
        return self._trial(params, 0, count, sampling, self.goal.clients)

    def _trial(
        self, params: Params, start: int, count: int, sampling: Sampling, clients: int | None = None
    ) -> Trial | None:
        step, exam = Search(0, self.k, start, start + count, clients), self._exam
        try:
            answer = self.engine.evaluate(params, step, sampling)
            answer = self.engine.under_load(answer, step) if clients else answer
        except ChildError as error:
            if self.engine.lost:
                raise
            self.error = error
            return None
        assert answer.distances is not None
        reference = exam.reference.of_queries(step.queries)
        hits, votes = reference.mark(
            answer.ids, answer.distances, exam.ties, exam.own_order, exam.vote
        )
        right = None if votes is None else votes == reference.labels
        return Trial(answer, np.nan_to_num(reference.recalls(hits), nan=1), right, self.goal)
