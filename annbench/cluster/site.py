"""What one run keeps in a Dask worker: its data, and the contained workers of the open job.

No plugin's code runs in the Dask worker itself.
"""

import asyncio
import os
import pickle
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import Any, TypeVar

import numpy as np
from distributed import Status, Worker
from numpy.typing import NDArray

from annbench.algorithm import Problem
from annbench.containment.child import Child, ChildError, default_memory_limit
from annbench.errors import InputError
from annbench.machine import usable_cores
from annbench.registry import IMPORT_SECONDS, Registered
from annbench.results import library_versions
from annbench.running.live_job import LiveJob
from annbench.running.plan import Given, JobPlan, NoPlan, plan_in_child
from annbench.running.shared import SharedArray, SharedFile, SharedFold
from annbench.running.source import Source, versions_of
from annbench.running.worker import Recipe

Result = TypeVar("Result")

WATCH_SECONDS = 0.2

_sites: dict[str, "Site"] = {}


class LostError(Exception):
    """A Dask worker is gone, and with it the run's data and indexes there."""


class Site:
    def __init__(self) -> None:
        self._file = SharedFile()
        self._jobs: dict[int, LiveJob] = {}
        """By shard."""
        self._threads = ThreadPoolExecutor(1)
        self._busy = threading.Lock()
        self._abandoned = threading.Event()

    def require(self, source: Source, wanted: Mapping[str, str]) -> None:
        """Refuse unless the algorithm loads here with these versions."""
        with Child(partial(Source, **vars(source)), IMPORT_SECONDS) as child:
            try:
                found = child.call(_versions)
            except ChildError as error:
                raise InputError(f"cannot load {source.name}: {error}") from None
        if differences := [
            f"{name} ({found.get(name, 'missing')} there, {version} here)"
            for name, version in wanted.items()
            if found.get(name) != version
        ]:
            raise InputError(f"{source.name} differs in {', '.join(differences)}")

    def plan(
        self, source: Source, problem: Problem, given: Given, seconds: float
    ) -> Sequence[JobPlan] | NoPlan:
        return plan_in_child(source, problem, given, seconds)

    def begin(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> SharedArray:
        return self._file.begin(shape, dtype)

    def write(self, block: NDArray[Any]) -> None:
        self._file.write(block)

    def open_job(
        self,
        recipe: Recipe,
        shards: Mapping[int, Sequence[SharedFold]],
        seconds: float,
        memory_bytes: int | None,
        every_core: bool,
    ) -> None:
        """The shards on this host divide the memory limit, and with `every_core` the cores."""
        memory_bytes = memory_bytes or default_memory_limit()
        if every_core:
            recipe = replace(recipe, threads=max(1, usable_cores() // len(shards)))
        self.close_job()
        self._threads = ThreadPoolExecutor(len(shards))
        for shard, folds in shards.items():
            job = self._jobs[shard] = LiveJob(recipe, folds, seconds, memory_bytes // len(shards))
            job.child.out_of_time = self._abandoned.is_set

    def on_shards(
        self, step: Callable[[LiveJob], Result], compiles: bool
    ) -> dict[int, Result | ChildError]:
        """Take a step on all at once. If it `compiles`, one goes ahead and fills the cache."""

        def outcome(job: LiveJob) -> Result | ChildError:
            try:
                return step(job)
            except ChildError as error:
                return error

        jobs = list(self._jobs.values())
        outcomes = [outcome(jobs.pop(0))] if compiles else []
        outcomes += self._threads.map(outcome, jobs)
        return dict(zip(self._jobs, outcomes, strict=True))

    def alive(self) -> bool:
        return all(job.alive for job in self._jobs.values())

    def close_job(self) -> dict[int, str]:
        """What each shard printed."""
        jobs, self._jobs = self._jobs, {}
        for job in jobs.values():
            job.close()
        self._threads.shutdown()
        return {shard: job.output for shard, job in jobs.items()}

    def do(self, work: Callable[["Site"], object]) -> object:
        """What `work` returns or raises."""
        with self._busy:
            try:
                return LostError() if self._abandoned.is_set() else work(self)
            except Exception as error:
                return error

    def close_after(self, in_use: Callable[[], bool]) -> None:
        while in_use():
            self._abandoned.wait(WATCH_SECONDS)
        self._abandoned.set()
        with self._busy:
            self.close_job()
            self._file.close()


def open_site(key: str, dask_worker: Worker) -> None:
    """It lasts as long as the worker holds `key`, which Dask drops even if the run is killed."""
    if dask_worker.nanny:
        # A nanny sets this, and jobs that inherited it would allocate more slowly than local ones.
        os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)

    def watch() -> None:
        closed = (Status.closing, Status.closed)
        site.close_after(lambda: key in dask_worker.data and dask_worker.status not in closed)
        del _sites[key]

    site = _sites[key] = Site()
    threading.Thread(target=watch, daemon=True).start()


async def serve(key: str, work: Callable[[Site], object]) -> bytes:
    """In a thread, so that the Dask worker goes on answering its scheduler."""
    site = _sites.get(key)
    return pickle.dumps(await asyncio.to_thread(site.do, work) if site else LostError())


def _versions(source: Source) -> dict[str, str]:
    plugin = None if isinstance(source.origin, bytes) else source.origin
    if plugin and plugin.version:
        plugin = replace(plugin, version=metadata.version(plugin.package))
    entry = Registered(source.load(), plugin)
    if entry.missing:
        raise ModuleNotFoundError(f"it needs {', '.join(entry.missing)}, which is not installed")
    return library_versions() | versions_of(entry)
