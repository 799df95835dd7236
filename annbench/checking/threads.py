"""Measures how many threads some work keeps busy."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from statistics import fmean

import psutil

from annbench.running.meters import cpu_seconds

_WATCH_SECONDS = 0.15
_LOOK_EVERY_SECONDS = 0.005


def busy_threads(work: Callable[[], object]) -> float:
    """The mean number of threads at work while `work` is repeated.

    CPU time over wall time tells this on an idle machine. On a busy or one-core machine threads
    take turns, so Linux is also asked how many are ready to run.
    """
    looks: list[int] = []
    watching_seconds: list[float] = []
    finished = threading.Event()

    def watch() -> None:
        while psutil.LINUX and not finished.wait(_LOOK_EVERY_SECONDS):
            looks.append(_other_running_threads())
        watching_seconds.append(time.thread_time())

    watcher = threading.Thread(target=watch)
    started, cpu_before = time.perf_counter(), cpu_seconds()
    watcher.start()
    try:
        while time.perf_counter() - started < _WATCH_SECONDS:
            work()
    finally:
        finished.set()
        watcher.join()
    spent = cpu_seconds() - cpu_before - watching_seconds[0]
    return max(spent / (time.perf_counter() - started), fmean(looks or [0]))


def _other_running_threads() -> int:
    running = 0
    for thread in psutil.Process().threads():
        with suppress(psutil.NoSuchProcess):  # it has just ended
            is_running = psutil.Process(thread.id).status() == psutil.STATUS_RUNNING
            running += is_running and thread.id != threading.get_native_id()
    return running
