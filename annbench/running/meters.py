"""What the worker reads beside the clock: CPU time, compilation and memory."""

import ctypes
import gc
import os
import resource
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Generic, TypeVar

from annbench.containment.memory import allocated_bytes, linux_status

Result = TypeVar("Result")

CPU_MARGIN = 1.25
CPU_SLACK_SECONDS = 0.02

COMPILED = "compiled inside a timing"
OVER_THREADS = "used more CPU time than its threads allow"


@dataclass(frozen=True)
class Timed(Generic[Result]):
    result: Result
    seconds: float
    flags: frozenset[str]


def timed(work: Callable[[], Result], threads: int) -> Timed[Result]:
    """Time one call. Everything else that is watched is set up outside the clock."""
    had_numba = "numba" in sys.modules
    compilations: list[float] = []
    with ExitStack() as stack:
        if had_numba:
            from numba.core.event import install_timer

            stack.enter_context(install_timer("numba:compiler_lock", compilations.append))
        cpu_before = cpu_seconds()
        start = perf_counter()
        result = work()
        seconds = perf_counter() - start
        cpu_spent = cpu_seconds() - cpu_before
    flags = set()
    if compilations or ("numba" in sys.modules) != had_numba:
        flags.add(COMPILED)
    if cpu_spent > CPU_MARGIN * threads * seconds + CPU_SLACK_SECONDS:
        flags.add(OVER_THREADS)
    return Timed(result, seconds, frozenset(flags))


def cpu_seconds() -> float:
    """Of this process and the children that it has waited for."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


class MemoryMeter:
    """Memory allocated since the meter was made."""

    def __init__(self) -> None:
        self._baseline = _settled_bytes()
        self._tracks_peak = self.reset_peak()

    def held(self) -> int:
        return max(_settled_bytes() - self._baseline, 0)

    def reset_peak(self) -> bool:
        """Whether the system can: only Linux does."""
        try:
            Path("/proc/self/clear_refs").write_text("5")
        except OSError:
            return False
        return True

    def peak(self) -> int | None:
        """The most that was held since the last reset."""
        if not self._tracks_peak:
            return None
        status = linux_status(os.getpid())
        return max(status["VmHWM"] - status["RssFile"] - self._baseline, 0)


def _settled_bytes() -> int:
    """Garbage, and what the C allocator keeps for reuse, belong to no index."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    return allocated_bytes(os.getpid())
