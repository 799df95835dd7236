"""What the worker reads beside the clock: CPU time, compilation and memory."""

import ctypes
import gc
import os
import resource
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import psutil

from annbench._util.processes.memory import linux_status

CPU_MARGIN = 1.25
CPU_SLACK_SECONDS = 0.02
BUSY_SHARE, BUSY_SLOWDOWN = 0.25, 2.0
"""If other work uses this share of the machine, shared caches and cores may slow ours this much."""
WATCH_SECONDS = 0.05

BUSY = "other work kept the machine busy"
COMPILED = "compiled inside a timing"
OVER_THREADS = "used more CPU time than its threads allow"


@dataclass(frozen=True)
class Timed[Result]:
    result: Result
    seconds: float
    flags: frozenset[str]
    compiling: float = 0.0
    """How many of the seconds went on compiling."""


def timed[Result](work: Callable[[], Result], threads: int) -> Timed[Result]:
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
    return Timed(result, seconds, frozenset(flags), sum(compilations))


def cpu_seconds() -> float:
    """Of this process and the children that it has waited for."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


class InterferenceMeter:
    """How many times slower other work on the machine may have made ours since it was made."""

    def __init__(self) -> None:
        self._start = self._reading()

    def factor(self) -> float:
        seconds, queued, others = (b - a for a, b in zip(self._start, self._reading(), strict=True))
        busy = others > BUSY_SHARE * (os.cpu_count() or 1) * seconds + 2 * CPU_SLACK_SECONDS
        queued = max(queued - CPU_SLACK_SECONDS / 2, 0)
        return seconds / max(seconds - queued, seconds / 100) * (BUSY_SLOWDOWN if busy else 1)

    @staticmethod
    def _reading() -> tuple[float, float, float]:
        """Seconds: of the clock, of this thread's waits for a core, and of others' CPU time."""
        waits, times = Path("/proc/thread-self/schedstat"), psutil.cpu_times()
        queued = int(waits.read_text().split()[1]) / 1e9 if waits.exists() else 0
        busy = times.user + times.nice + times.system + getattr(times, "steal", 0)
        return perf_counter(), queued, busy - cpu_seconds()


@contextmanager
def watching_compiler(tell: Callable[[float], None]) -> Iterator[None]:
    """While this thread is in Numba's compiler, another keeps telling the seconds spent there.

    Numba has events for that, but a plugin may import it, and compile, at any moment.
    """
    watched, done = threading.get_ident(), threading.Event()

    def watch() -> None:
        last = perf_counter()
        while not done.wait(WATCH_SECONDS):
            frames = traceback.walk_stack(sys._current_frames()[watched])
            if any(frame.f_globals.get("__name__") == "numba.core.compiler" for frame, _ in frames):
                tell(perf_counter() - last)
            last = perf_counter()

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


class MemoryMeter:
    """Memory taken since the meter was made: allocated, mapped from files, or in new processes."""

    def __init__(self) -> None:
        self._baseline, self._mapped_before = _settled_bytes(), _mappings()
        self._helpers_before = set(psutil.Process().children(recursive=True))
        self._tracks_peak = self.reset_peak()

    def held(self) -> int:
        return max(_settled_bytes() - self._baseline, 0) + self._elsewhere()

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
        allocated = status["VmHWM"] - status["RssFile"] - status["RssShmem"]
        return max(allocated - self._baseline, 0) + self._elsewhere()

    def _elsewhere(self) -> int:
        total = sum(size for _, _, size in _mappings() - self._mapped_before)
        for helper in set(psutil.Process().children(recursive=True)) - self._helpers_before:
            with suppress(psutil.Error):
                total += helper.memory_full_info().uss
        return total


def _mappings() -> set[tuple[str, str, int]]:
    """The file, offset and size of all that is mapped, apart from libraries and devices."""
    maps = Path("/proc/self/maps")
    lines = maps.read_text(errors="replace").splitlines() if maps.exists() else []
    found, libraries = set(), set()
    for span, rights, offset, device, inode, *path in map(str.split, lines):
        in_memory = path and path[0].startswith(("/dev/zero", "/dev/shm/"))
        if inode != "0" and (in_memory or not path[0].startswith("/dev/")):
            start, stop = (int(address, 16) for address in span.split("-"))
            found.add((file := f"{device} {inode}", offset, stop - start))
            libraries |= {file} if "x" in rights else set()
    return {mapping for mapping in found if mapping[0] not in libraries}


def _settled_bytes() -> int:
    """Garbage, and what the C allocator keeps for reuse, belong to no index."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    if sys.platform != "linux":
        return psutil.Process().memory_info().rss
    return linux_status(os.getpid())["RssAnon"]
