"""Compiling the kernels that a run will use, side by side, before anything is timed."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import cast

import numpy as np

from annbench._util.cache_entries import read_entry, write_entry
from annbench._util.machine import usable_cores
from annbench._util.processes.child import ChildError
from annbench.kernels import kernel_version
from annbench.plugin.protocol import Algorithm
from annbench.running.engine import Compiled, RunContext
from annbench.running.executors import Executor, Placed
from annbench.running.executors.base import Tell
from annbench.running.executors.local import MOST_AT_ONCE
from annbench.running.handle import Watch, WorkerHandle
from annbench.running.progress import Progress
from annbench.running.worker import IndexSpec

SECONDS = 60
"""For each, apart from compiling."""


def compile_ahead(
    specs: Sequence[IndexSpec], executor: Executor, data: Placed, tell: Tell, progress: Progress
) -> None:
    """A worker compiles whatever this leaves, so a failure here costs only time.

    Each process works outwards from its own place in `specs`, whose neighbours share most code.
    """
    waiting = {spec.source.name: spec for spec in specs if not read_entry("kernels", _mark(spec))}
    if len(waiting) < 2 or usable_cores() < 2:
        return
    progress.note(f"Compiling {', '.join(waiting)}. This is needed only once.")
    count, turn = min(usable_cores(), MOST_AT_ONCE, len(waiting)), threading.Lock()
    left = dict(enumerate(waiting.values()))

    def nearest_to(place: float) -> IndexSpec | None:
        with turn:
            return left.pop(min(left, key=lambda at: abs(at - place))) if left else None

    places = np.linspace(0, len(left) - 1, count)
    jobs = [partial(_warm_up, iter(partial(nearest_to, place), None)) for place in places]
    with progress.counting(len(jobs), "parts") as counted:
        for _ in executor.run(jobs, data, tell, rough=True):
            counted()


def kinship(algorithm: type[Algorithm]) -> int:
    """Exact searches come first and the largest approximate ones last, so both ends start large."""
    return 0 if algorithm.exact or algorithm.learns_metric else algorithm.warm_up_rows


def _warm_up(specs: Iterator[IndexSpec], context: RunContext) -> None:
    watch = Watch(context.cancelled, lambda seconds: context.tell(Compiled(seconds)))
    with ExitStack() as stack, suppress(ChildError):
        worker = None
        for spec in specs:
            worker = worker or stack.enter_context(closing(context.open(spec, watch)))
            cast(WorkerHandle, worker).warm_up_other(spec, SECONDS)
            write_entry("kernels", _mark(spec), b"compiled")


def _mark(spec: IndexSpec) -> str:
    return f"{kernel_version()}-{spec.source.name}"
