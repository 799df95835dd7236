"""A job on a cluster: whole on one host, or in shards that this process searches together."""

from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any, TypeVar, cast

from annbench.algorithm import Params
from annbench.arrays import Ids, Readable, Vectors
from annbench.cluster.host import Host
from annbench.cluster.hosts import Hosts
from annbench.cluster.shards import merge, split
from annbench.cluster.site import LostError, Site
from annbench.containment.child import ChildError
from annbench.datasets import Fold
from annbench.running.live_job import LiveJob, Measurement
from annbench.running.meters import Timed
from annbench.running.shared import SharedFold
from annbench.running.timing import Sampling, Stopwatch
from annbench.running.worker import Built, Candidates, Recipe, Worker

Result = TypeVar("Result")

MOST_LOSSES = 3


class RemoteJob:
    """Stands for a `LiveJob` on whichever host is free.

    If a Dask worker is lost, the index is built again and the step is repeated.
    """

    def __init__(
        self,
        hosts: Hosts,
        folds: Sequence[Fold[Readable]],
        shards: int,
        recipe: Recipe,
        seconds: float,
        memory_bytes: int | None,
        every_core: bool = False,
    ) -> None:
        self.alive = True
        self.output = ""
        self._hosts, self._folds, self._shards, self._recipe = hosts, folds, shards, recipe
        self._limits = seconds, memory_bytes, every_core
        self._places: list[Host] = []
        """The host of each shard, while the job is open."""
        self._claim = ExitStack()
        self._built: Built | None = None
        self._losses = 0

    def build(self, fold: int, warm_up_params: Params) -> Built:
        self._fold, self._warm_up_params, self._built = fold, warm_up_params, None
        return self._on_index(lambda built: built)

    def measure(self, query_params: Params, sampling: Sampling) -> Measurement:
        return self._on_index(partial(self._measure, query_params, sampling))

    def close(self) -> None:
        with self._claim:
            for host in dict.fromkeys(self._places):
                with suppress(LostError):
                    for shard, text in host.call(Site.close_job).items():
                        title = f"annbench: shard {shard}\n" if text and self._shards > 1 else ""
                        self.output += title + text
        self._places, self._built = [], None

    def _on_index(self, step: Callable[[Built], Result]) -> Result:
        while True:
            try:
                if not self._places:
                    self._open()
                self._built = self._built or self._build()
                return step(self._built)
            except KeyboardInterrupt:
                self._hosts.stop()  # or closing would wait for the step to end
                raise
            except LostError as error:
                self.close()
                self.output += f"annbench: lost {error}\n"
                self._losses += 1
                if self._losses == MOST_LOSSES:
                    self.alive = False
                    reason = f"its Dask worker was lost {MOST_LOSSES} times"
                    raise ChildError("failed", reason) from None

    def _open(self) -> None:
        self._places = self._claim.enter_context(self._hosts.claim(self._shards))
        for host in dict.fromkeys(self._places):
            own = [shard for shard, place in enumerate(self._places) if place is host]
            data = {shard: self._share(host, shard) for shard in own}
            host.call(methodcaller("open_job", self._recipe, data, *self._limits))

    def _share(self, host: Host, shard: int) -> list[SharedFold]:
        shared = []
        for number, fold in enumerate(self._folds):
            rows, labels = split(len(fold.train), self._shards)[shard], fold.train_labels
            shared.append(
                SharedFold(
                    host.share(("train", number, shard), fold.train, rows),
                    None if labels is None else host.share(("labels", number, shard), labels, rows),
                    host.share(("test", number), fold.test, range(len(fold.test))),
                )
            )
        return shared

    def _build(self) -> Built:
        """Shards start together, so the build takes as long as the slowest."""
        self._on_shards(methodcaller("warm_up", self._fold, self._warm_up_params), compiles=True)
        return _together(self._on_shards(methodcaller("build", self._fold, self._warm_up_params)))

    def _measure(self, query_params: Params, sampling: Sampling, built: Built) -> Measurement:
        only: list[Measurement] = self._on_shards(methodcaller("measure", query_params, sampling))
        return replace(only[0], machine=self._places[0].machine)

    def _on_shards(self, step: Callable[[LiveJob], Result], compiles: bool = False) -> list[Result]:
        """Take a step on all shards at once, and return when every one has ended."""
        hosts = dict.fromkeys(self._places)
        replies = [
            host.start(partial(Site.on_shards, step=step, compiles=compiles)) for host in hosts
        ]
        wait(replies)
        outcomes: dict[int, Any] = {}
        for reply in replies:
            outcomes |= reply.result()
        for outcome in outcomes.values():
            if isinstance(outcome, ChildError):
                self.alive = all(host.call(Site.alive) for host in hosts)
                raise outcome
        return [outcomes[shard] for shard in range(self._shards)]


class ShardedJob(RemoteJob):
    """Its searches are timed here, from sending the queries to holding the merged ids."""

    def search(self, query_params: Params) -> Ids:
        """One search for the fold's queries, with no timing."""
        queries = self._folds[self._fold].test
        return self._on_index(lambda _: self._search(query_params, set(), queries))

    def _open(self) -> None:
        super()._open()
        self._on_shards(_warm_up_as_shard, compiles=True)

    def _build(self) -> Built:
        rows = len(self._folds[self._fold].train)
        self._stopwatch = Stopwatch(rows, self._recipe.k, self._recipe.threads)
        return super()._build()

    def _measure(self, query_params: Params, sampling: Sampling, built: Built) -> Measurement:
        flags = set(built.flags)
        timing = self._stopwatch.measure(
            lambda queries, k: self._search(query_params, flags, queries),
            self._folds[self._fold].test,
            sampling,
        )
        built = _together(self._on_shards(_costs))
        flags = flags.union(timing.flags, *self._on_shards(attrgetter("flags")))
        machines = [host.machine for host in self._places]
        return Measurement(built, timing, sorted(flags), shard_machines=machines)

    def _search(self, query_params: Params, flags: set[str], queries: Vectors) -> Ids:
        answers = self._on_shards(partial(_answer, query_params, queries))
        flags.update(*(answer.flags for answer in answers))
        ranges = split(len(self._folds[self._fold].train), self._shards)
        return merge([answer.result for answer in answers], ranges)


def _warm_up_as_shard(job: LiveJob) -> None:
    job.child.call(Worker.warm_up_as_shard)


def _answer(query_params: Params, queries: Vectors, job: LiveJob) -> Timed[Candidates]:
    return job.child.call(Worker.answer, query_params, queries)


def _costs(job: LiveJob) -> Built:
    return job.child.call(Worker.costs)


def _together(builds: Sequence[Built]) -> Built:
    return Built(
        max(built.seconds for built in builds),
        sum(built.index_bytes for built in builds),
        sum(built.serving_bytes for built in builds),
        _total([built.peak_bytes for built in builds]),
        frozenset().union(*(built.flags for built in builds)),
        "; ".join(sorted({built.blas for built in builds})),
    )


def _total(sizes: Sequence[int | None]) -> int | None:
    return None if None in sizes else sum(cast(Sequence[int], sizes))
