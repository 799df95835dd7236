"""What the jobs of one run share: the data, the truth and the limits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Protocol, Self, TypeVar, cast

from annbench.algorithm import Metric, Params, Problem
from annbench.arrays import Readable
from annbench.datasets import Dataset, Fold
from annbench.machine import usable_cores
from annbench.registry import Registered
from annbench.running.live_job import LiveJob, Measurement
from annbench.running.options import Conditions
from annbench.running.plan import Given, JobPlan, NoPlan, plan_jobs
from annbench.running.shared import SharedFile, SharedFold
from annbench.running.source import source_of
from annbench.running.timing import Sampling
from annbench.running.worker import Built, Recipe
from annbench.scoring import ExactSearch, Scorer

Item = TypeVar("Item")


class OpenJob(Protocol):
    """A `LiveJob`, or what stands for one on other hosts."""

    @property
    def alive(self) -> bool: ...

    @property
    def output(self) -> str: ...

    def build(self, fold: int, warm_up_params: Params) -> Built: ...

    def measure(self, query_params: Params, sampling: Sampling) -> Measurement: ...

    def close(self) -> None: ...


class BaseBench(ABC):
    """Plans, opens and scores jobs on a data set's folds.

    With `one_metric` or no labels, an algorithm that lacks the data set's metric is skipped.
    Otherwise it runs under its own first one.
    """

    folds: Sequence[Fold[Readable]]

    def __init__(self, conditions: Conditions, one_metric: bool) -> None:
        self.conditions = conditions
        self._one_metric = one_metric
        self._scorers: dict[tuple[Metric, int], Scorer] = {}

    @abstractmethod
    def open(self, entry: Registered, build_params: Params) -> OpenJob: ...

    def metric_for(self, entry: Registered) -> Metric:
        metric, offered = self.folds[0].metric, entry.algorithm.metrics
        # Only a classifier has anything to say under another metric.
        may_differ = not self._one_metric and self.folds[0].train_labels is not None
        return cast(Metric, offered[0]) if may_differ and metric not in offered else metric

    def plan(self, entry: Registered, given: Given = ({}, {})) -> Sequence[JobPlan] | NoPlan:
        first, metric = self.folds[0], self.metric_for(entry)
        for fold in self.folds:
            if reason := fold.unsuited_to(metric):
                return NoPlan("skipped", reason)
        rows, dimensions = first.train.shape
        labelled = first.train_labels is not None
        problem = Problem(rows, dimensions, self.conditions.k, metric, labelled)
        return self._plan(entry, problem, given)

    def carry_out(self, run: Callable[[Item], None], jobs: Iterable[Item]) -> None:
        for job in jobs:
            run(job)

    def scorer(self, metric: Metric, fold: int) -> Scorer:
        """The first call for a metric and fold finds the truth, on every core."""
        if (metric, fold) not in self._scorers:
            given, search = self.conditions, self._exact_search(metric, fold)
            self._scorers[metric, fold] = Scorer(
                self.folds[fold], metric, given.k, given.ties, usable_cores(), search
            )
        return self._scorers[metric, fold]

    def _plan(
        self, entry: Registered, problem: Problem, given: Given
    ) -> Sequence[JobPlan] | NoPlan:
        return plan_jobs(entry, problem, given, self.conditions.timeout)

    def _exact_search(self, metric: Metric, fold: int) -> ExactSearch | None:
        """None for a search in this process."""
        return None

    def _recipe(self, entry: Registered, build_params: Params) -> Recipe:
        given, metric = self.conditions, self.metric_for(entry)
        return Recipe(source_of(entry), build_params, metric, given.k, given.threads, given.seed)


class Bench(BaseBench):
    """A context manager for jobs on this machine, one at a time."""

    folds: list[Dataset]
    """Their vectors are views of the shared file, so the caller's copies can be let go."""

    def __init__(self, folds: Iterable[Dataset], conditions: Conditions, one_metric: bool) -> None:
        super().__init__(conditions, one_metric)
        self.folds = []
        self.shared: list[SharedFold] = []
        self._file = SharedFile()
        try:
            for fold in folds:
                self._share(fold)
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def open(self, entry: Registered, build_params: Params) -> LiveJob:
        """Start a worker. Close it, or use it in a `with`, before opening the next."""
        recipe, given = self._recipe(entry, build_params), self.conditions
        return LiveJob(recipe, self.shared, given.timeout, given.memory_limit)

    def _share(self, fold: Dataset) -> None:
        fold.require_rows(self.conditions.k)
        labels = None if fold.train_labels is None else self._file.add(fold.train_labels)
        shared = SharedFold(self._file.add(fold.train), labels, self._file.add(fold.test))
        self.shared.append(shared)
        self.folds.append(replace(fold, train=shared.train.map(), test=shared.test.map()))
