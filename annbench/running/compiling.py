"""Compiling the kernels that a run will use, side by side, before anything is timed."""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from typing import cast

from annbench._util.cache_entries import read_entry, write_entry
from annbench._util.machine import usable_cores
from annbench._util.processes.child import ChildError
from annbench.kernels import kernel_version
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
    """A worker compiles whatever this leaves, so a failure here costs only time."""
    waiting = {spec.source.name: spec for spec in specs if not read_entry("kernels", _mark(spec))}
    if len(waiting) < 2 or usable_cores() < 2:
        return
    progress.note(f"Compiling {', '.join(waiting)}. This is needed only once.")
    # Neighbours in the list share most of their code, which one process compiles only once.
    specs, size = [*waiting.values()], -(-len(waiting) // min(usable_cores(), MOST_AT_ONCE))
    jobs = [partial(_warm_up, specs[at : at + size]) for at in range(0, len(specs), size)]
    with progress.counting(len(jobs), "parts") as count:
        for _ in executor.run(jobs, data, tell, rough=True):
            count()


def _warm_up(specs: Sequence[IndexSpec], context: RunContext) -> None:
    watch = Watch(context.cancelled, lambda seconds: context.tell(Compiled(seconds)))
    with closing(cast(WorkerHandle, context.open(specs[0], watch))) as worker, suppress(ChildError):
        for spec in specs:
            worker.warm_up_other(spec, SECONDS)
            write_entry("kernels", _mark(spec), b"compiled")


def _mark(spec: IndexSpec) -> str:
    return f"{kernel_version()}-{spec.source.name}"
