"""An index that wraps indexes: one for each part of the rows, each in a worker of its own."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import attrgetter, methodcaller
from typing import Any, cast

from annbench._util.arrays import Ids, Readable, Vectors, in_blocks
from annbench._util.machine import free_memory
from annbench._util.processes.child import SHARE_OF_FREE_MEMORY, ChildError
from annbench.datasets import Dataset
from annbench.errors import InputError
from annbench.plugin.protocol import Params
from annbench.results import Machine
from annbench.running.handle import Watch, WorkerHandle
from annbench.running.queries import Queries, RowNumbers
from annbench.running.shared import SharedArray, SharedFile, SharedFold
from annbench.running.timing import Sampling, Stopwatch
from annbench.running.worker import Costs, IndexSpec, Measurement, Worker
from annbench.scoring.answers import merged
from annbench.workloads import Build, Search

_ALL = slice(None)


class LostHostError(Exception):
    """A host of a cluster is gone, and with it the data and the indexes there."""


class Host:
    """The data and the open workers of the shards on one machine."""

    def __init__(self) -> None:
        self.file, self.watch = SharedFile(), Watch()
        self._workers: dict[int, WorkerHandle] = {}

    def open(self, shard: int, folds: Sequence[SharedFold], spec: IndexSpec, count: int) -> None:
        """The `count` shards here divide the memory limit."""
        limit = int((spec.memory_limit or SHARE_OF_FREE_MEMORY * free_memory()) / count)
        self._workers[shard] = WorkerHandle(folds, replace(spec, memory_limit=limit), self.watch)

    def on(self, shard: int, step: Callable[[WorkerHandle], Any]) -> Any:
        return step(self._workers[shard])

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
        self.file.close()


@dataclass(frozen=True)
class Shard:
    """A part of the rows, and the way to the `Host` that holds it."""

    call: Callable[[Callable[[Host], Any]], Any]
    machine: Machine
    rows: Sequence[range]
    """In each fold."""
    folds: Sequence[SharedFold] = ()

    def with_data(self, folds: Sequence[Dataset]) -> Shard:
        shared = [
            SharedFold(
                self._sent(fold.train, rows),
                None if fold.train_labels is None else self._sent(fold.train_labels, rows),
                self._sent(fold.test, range(1)),  # a shard is sent its queries with each search
            )
            for fold, rows in zip(folds, self.rows, strict=True)
        ]
        return replace(self, folds=shared)

    def _sent(self, array: Readable, rows: range) -> SharedArray:
        shared = self.call(partial(_on_file, "begin", (len(rows), *array.shape[1:]), array.dtype))
        for block in in_blocks(array, rows.start, rows.stop):
            self.call(partial(_on_file, "write", block))
        return cast(SharedArray, shared)


def split(folds: Sequence[Dataset], shards: int) -> list[tuple[range, ...]]:
    """For each shard, its consecutive rows in each fold. Their lengths differ by one at most."""
    if folds[0].vector_type == "sparse":
        raise InputError("--shards does not work with sparse rows")
    bounds = ([len(fold.train) * n // shards for n in range(shards + 1)] for fold in folds)
    return list(zip(*([range(*pair) for pair in pairwise(own)] for own in bounds), strict=True))


class ShardedHandle:
    """Its searches are timed here, from sending the queries to holding the merged ids."""

    def __init__(self, shards: Sequence[Shard], folds: Sequence[Dataset], spec: IndexSpec) -> None:
        self._shards, self._folds, self._spec = shards, folds, spec
        self.shard_machines = [shard.machine for shard in shards]
        self.alive = True
        self._threads = ThreadPoolExecutor(len(shards))
        for number, shard in enumerate(shards):
            count = self.shard_machines.count(shard.machine)
            shard.call(methodcaller("open", number, shard.folds, spec, count))

    def warm_up(self, fold: int, k: int, query_params: Params, seconds: float) -> None:
        for step in (methodcaller("warm_up", fold, k, query_params, seconds), _warm_up_as_shard):
            self._on_shards(step, slice(1))  # it fills the cache of compiled code for the others
            self._on_shards(step, slice(1, None))

    def build(self, step: Build, seconds: float) -> Costs:
        self._fold = step.fold
        self._stopwatches: dict[int, Stopwatch] = {}
        return _together(self._on_shards(methodcaller("build", step, seconds)))

    def measure(
        self, query_params: Params, step: Search, sampling: Sampling, seconds: float
    ) -> Measurement:
        flags: set[str] = set()
        data, starts = self._folds[self._fold], [s.rows[self._fold].start for s in self._shards]

        def search(queries: Vectors, k: int) -> Ids:
            answers = self._on_shards(
                partial(_call, seconds, Worker.answer, queries, k, query_params)
            )
            flags.update(*(answer.flags for answer in answers))
            return merged([answer.result for answer in answers], starts, k)[0]

        self._on_shards(partial(_call, seconds, Worker.finish_build, step.k, query_params))
        fresh = Stopwatch(RowNumbers(len(data.train)), step.k, self._spec.threads)
        stopwatch = self._stopwatches.setdefault(step.k, fresh)
        timing = stopwatch.measure(search, Queries(data.test[step.queries]), sampling)
        costs = _together(self._on_shards(_costs))
        return Measurement(timing, replace(costs, flags=costs.flags | flags))

    def close(self) -> str:
        output = ""
        for number, shard in enumerate(self._shards):
            with suppress(LostHostError):
                text = shard.call(methodcaller("on", number, methodcaller("close")))
                output += f"annbench: shard {number}\n{text}" if text else ""
        self._threads.shutdown(wait=False)
        return output

    def _on_shards(self, step: Callable[[WorkerHandle], Any], some: slice = _ALL) -> list[Any]:
        """Take a step on all shards at once, and return when every one has ended."""
        replies = [
            self._threads.submit(shard.call, methodcaller("on", number, step))
            for number, shard in list(enumerate(self._shards))[some]
        ]
        wait(replies)
        try:
            return [reply.result() for reply in replies]
        except ChildError:
            self.alive = all(self._on_shards(attrgetter("alive")))
            raise


def _on_file(method: str, *arguments: Any) -> Any:
    *own, host = arguments
    return getattr(host.file, method)(*own)


def _call(seconds: float, method: Callable[..., Any], *arguments: Any) -> Any:
    *own, handle = arguments
    handle.child.seconds = seconds
    return handle.child.call(method, *own)


def _warm_up_as_shard(handle: WorkerHandle) -> None:
    handle.child.call(Worker.warm_up_as_shard)


def _costs(handle: WorkerHandle) -> Costs:
    return handle.checked(handle.child.call(Worker.costs))


def _together(shards: Sequence[Costs]) -> Costs:
    """Shards start together, so the build takes as long as the slowest."""
    peaks = [costs.peak_bytes for costs in shards]
    return replace(
        max(shards, key=attrgetter("seconds")),
        index_bytes=sum(costs.index_bytes for costs in shards),
        serving_bytes=sum(costs.serving_bytes for costs in shards),
        peak_bytes=None if None in peaks else sum(filter(None, peaks)),
        flags=frozenset().union(*(costs.flags for costs in shards)),
    )
