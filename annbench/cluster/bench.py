"""A run's bench on a cluster. The training rows stay in their file, and are read in blocks."""

import math
import pickle
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from operator import methodcaller

from annbench.algorithm import Metric, Params, Problem
from annbench.arrays import Ids, Readable
from annbench.cluster.exact import Exact
from annbench.cluster.hosts import Hosts
from annbench.cluster.jobs import MOST_LOSSES, RemoteJob, ShardedJob
from annbench.cluster.site import LostError
from annbench.containment.child import ChildError
from annbench.datasets import Fold
from annbench.errors import InputError
from annbench.registry import Registered
from annbench.running.bench import BaseBench, Item
from annbench.running.options import Conditions
from annbench.running.plan import Given, JobPlan, NoPlan, plan_jobs
from annbench.running.source import Source
from annbench.running.worker import Recipe
from annbench.scoring import ExactSearch

MOST_HOSTS = 1024


class ClusterBench(BaseBench):
    """Whole jobs run side by side, one on each host. Jobs in `shards` run one after another."""

    def __init__(
        self,
        folds: Sequence[Fold[Readable]],
        conditions: Conditions,
        one_metric: bool,
        hosts: Hosts,
        shards: int | None,
    ) -> None:
        super().__init__(conditions, one_metric)
        self.folds, self._hosts, self._shards = folds, hosts, shards
        for fold in folds:
            fold.require_rows(conditions.k)
            if shards and shards > (most := len(fold.train) // conditions.k):
                raise InputError(
                    f"{fold.name}: each shard needs k = {conditions.k} of its "
                    f"{len(fold.train):,} training rows, so --shards can be {most:,} at most"
                )

    def open(self, entry: Registered, build_params: Params) -> RemoteJob:
        kind = ShardedJob if self._shards else RemoteJob
        recipe, given = self._recipe(entry, build_params), self.conditions
        return kind(
            self._hosts, self.folds, self._shards or 1, recipe, given.timeout, given.memory_limit
        )

    def carry_out(self, run: Callable[[Item], None], jobs: Iterable[Item]) -> None:
        running: set[Future[None]] = set()

        def wait_for_one() -> None:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                running.remove(future)
                future.result()

        with ThreadPoolExecutor(MOST_HOSTS) as threads:
            try:
                for job in jobs:
                    running.add(threads.submit(run, job))
                    while len(running) >= (1 if self._shards else len(self._hosts.live())):
                        wait_for_one()
                while running:
                    wait_for_one()
            except BaseException:
                self._hosts.stop()
                raise

    def _plan(
        self, entry: Registered, problem: Problem, given: Given
    ) -> Sequence[JobPlan] | NoPlan:
        if self._shards and entry.algorithm.learns_metric:
            return NoPlan("skipped", "it learns its metric, so its shards cannot be merged")
        problem = replace(problem, rows=math.ceil(problem.rows / (self._shards or 1)))
        return plan_jobs(entry, problem, given, self.conditions.timeout, self._plan_on_a_host)

    def _plan_on_a_host(self, *arguments: object) -> Sequence[JobPlan] | NoPlan:
        for _ in range(MOST_LOSSES):
            with suppress(LostError), self._hosts.claim(1) as [host]:
                plans: Sequence[JobPlan] | NoPlan = host.call(methodcaller("plan", *arguments))
                return plans
        return NoPlan("failed", f"on planning, its Dask worker was lost {MOST_LOSSES} times")

    def _exact_search(self, metric: Metric, fold: int) -> ExactSearch:
        return partial(self._search_exactly, metric, fold)

    def _search_exactly(self, metric: Metric, fold: int) -> Ids:
        recipe = Recipe(
            Source(Exact.name, pickle.dumps(Exact)), {}, metric, self.conditions.k, 1, 0
        )
        job = ShardedJob(
            self._hosts, self.folds, self._shards or 1, recipe, math.inf, None, every_core=True
        )
        with closing(job):
            try:
                job.build(fold, {})
                return job.search({})
            except ChildError as error:
                raise InputError(f"the exact search for the truth failed: {error}") from error
