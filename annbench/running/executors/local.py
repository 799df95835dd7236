"""Jobs on this machine, whole or in shards."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

from annbench._util.machine import usable_cores
from annbench.datasets import Dataset
from annbench.results import this_machine
from annbench.running.engine import Event, RunContext
from annbench.running.executors.base import Placed, Tell
from annbench.running.handle import Watch, WorkerHandle
from annbench.running.shards import Host, Shard, ShardedHandle, split
from annbench.running.shared import SharedFile, SharedFold
from annbench.running.worker import IndexSpec

MOST_AT_ONCE = 4


def mapped(file: SharedFile, folds: Iterable[Dataset]) -> Placed:
    """The folds as views of the file, so that the given ones can be let go."""
    views: list[Dataset] = []
    shared: list[SharedFold] = []
    for fold in folds:
        shared.append(own := file.add_fold(fold))
        views.append(replace(fold, train=own.train.map(), test=own.test.map()))
    return Placed(views, partial(WorkerHandle, shared))


class LocalExecutor:
    def __init__(self) -> None:
        self._host = Host()

    def place(self, folds: Sequence[Dataset]) -> Placed:
        return mapped(self._host.file, folds)

    def run[Result](
        self, jobs: Iterable[Callable[[RunContext], Result]], data: Placed, tell: Tell, rough: bool
    ) -> Iterator[Result]:
        at_once = min(usable_cores(), MOST_AT_ONCE) if rough else 1
        if at_once == 1:
            yield from (job(RunContext(data.folds, data.handle, tell)) for job in jobs)
            return
        turn, stopped = threading.Lock(), threading.Event()

        def tell_in_turn(event: Event) -> None:
            with turn:
                tell(event)

        context = RunContext(data.folds, data.handle, tell_in_turn, stopped.is_set)
        running: set[Future[Result]] = set()
        with ThreadPoolExecutor(at_once) as threads:
            try:
                for job in jobs:
                    running.add(threads.submit(job, context))
                    if len(running) == at_once:
                        done, running = wait(running, return_when=FIRST_COMPLETED)
                        yield from map(Future.result, done)
                yield from map(Future.result, running)
            finally:
                stopped.set()

    def close(self) -> None:
        self._host.close()


class ShardedExecutor(LocalExecutor):
    """The training rows stay in their file, and reach each shard block by block."""

    def __init__(self, shards: int) -> None:
        super().__init__()
        self._count = shards

    def place(self, folds: Sequence[Dataset]) -> Placed:
        shards = [
            Shard(lambda work: work(self._host), this_machine(), rows).with_data(folds)
            for rows in split(folds, self._count)
        ]

        def open_shards(spec: IndexSpec, watch: Watch) -> ShardedHandle:
            self._host.watch = watch
            return ShardedHandle(shards, folds, spec)

        return Placed(folds, open_shards)

    def run[Result](
        self, jobs: Iterable[Callable[[RunContext], Result]], data: Placed, tell: Tell, rough: bool
    ) -> Iterator[Result]:
        return super().run(jobs, data, tell, rough=False)
