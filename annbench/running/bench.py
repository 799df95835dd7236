"""What the jobs of one run share: the mapped data, the truth and the limits."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self, cast

from annbench.algorithm import Metric, Params, Problem
from annbench.datasets import Dataset
from annbench.registry import Registered
from annbench.running.cores import usable_cores
from annbench.running.live_job import LiveJob
from annbench.running.options import Conditions
from annbench.running.plan import Given, JobPlan, NoPlan, plan_jobs
from annbench.running.shared import SharedFile, SharedFold
from annbench.running.source import source_of
from annbench.running.worker import Recipe
from annbench.scoring import Scorer


class Bench:
    """A context manager that plans, opens and scores jobs on a data set's folds.

    With `one_metric`, an algorithm that lacks the data set's metric is skipped. Otherwise it runs
    under its own first one.
    """

    def __init__(self, folds: Iterable[Dataset], conditions: Conditions, one_metric: bool) -> None:
        self.conditions = conditions
        self.folds: list[Dataset] = []
        """Their vectors are views of the shared file, so the caller's copies can be let go."""
        self.shared: list[SharedFold] = []
        self._one_metric = one_metric
        self._scorers: dict[tuple[Metric, int], Scorer] = {}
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

    def metric_for(self, entry: Registered) -> Metric:
        metric, offered = self.folds[0].metric, entry.algorithm.metrics
        return metric if self._one_metric or metric in offered else cast(Metric, offered[0])

    def plan(self, entry: Registered, given: Given = ({}, {})) -> Sequence[JobPlan] | NoPlan:
        first, metric = self.folds[0], self.metric_for(entry)
        for fold in self.folds:
            if reason := fold.unsuited_to(metric):
                return NoPlan("skipped", reason)
        rows, dimensions = first.train.shape
        labelled = first.train_labels is not None
        problem = Problem(rows, dimensions, self.conditions.k, metric, labelled)
        return plan_jobs(entry, problem, given, self.conditions.timeout)

    def open(self, entry: Registered, build_params: Params) -> LiveJob:
        """Start a worker. Close it, or use it in a `with`, before opening the next."""
        given = self.conditions
        metric = self.metric_for(entry)
        recipe = Recipe(source_of(entry), build_params, metric, given.k, given.threads, given.seed)
        return LiveJob(recipe, self.shared, given.timeout, given.memory_limit)

    def scorer(self, metric: Metric, fold: int) -> Scorer:
        """The first call for a metric and fold finds the truth, on every core."""
        if (metric, fold) not in self._scorers:
            self._scorers[metric, fold] = Scorer(
                self.folds[fold], metric, self.conditions.k, self.conditions.ties, usable_cores()
            )
        return self._scorers[metric, fold]

    def _share(self, fold: Dataset) -> None:
        fold.require_rows(self.conditions.k)
        labels = None if fold.train_labels is None else self._file.add(fold.train_labels)
        shared = SharedFold(self._file.add(fold.train), labels, self._file.add(fold.test))
        self.shared.append(shared)
        self.folds.append(replace(fold, train=shared.train.map(), test=shared.test.map()))
