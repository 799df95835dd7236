"""Spreading work over Python threads. Kernels free the GIL, so the threads run at once."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_SMALLEST_SHARE = 16


def each(work: Callable[[Task], Result], tasks: Iterable[Task], threads: int) -> list[Result]:
    tasks = list(tasks)
    if threads == 1 or len(tasks) < 2:
        return [work(task) for task in tasks]
    results: dict[int, Result] = {}
    waiting = enumerate(tasks)

    def take_tasks() -> None:
        for number, task in waiting:
            results[number] = work(task)

    helpers = [_pool(threads - 1, os.getpid()).submit(take_tasks) for _ in range(threads - 1)]
    try:
        take_tasks()
    finally:
        deque(waiting, 0)  # after an error, leave the helpers nothing to start
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[number] for number in range(len(tasks))]


@cache
def _pool(helpers: int, _process: int) -> ThreadPoolExecutor:
    """Kept, since starting threads takes as long as many searches. A fork needs its own."""
    return ThreadPoolExecutor(helpers)


def in_slices(
    work: Callable[[slice], Result], count: int, threads: int, most: int = 4096
) -> list[Result]:
    """Call `work` on even slices of `range(count)`, each at most `most` long."""
    if count <= min(most, _SMALLEST_SHARE):
        return [work(slice(0, count))]
    parts = -(-count // (most * threads)) * threads
    size = -(-count // parts)
    return each(work, (slice(at, at + size) for at in range(0, count, size)), threads)


def blas_threads(threads: int) -> AbstractContextManager[Any]:
    """Hold NumPy's linear algebra to `threads`."""
    return _controller().limit(limits=threads, user_api="blas")  # type: ignore[no-any-return]


@cache
def _controller() -> Any:
    return ThreadpoolController()
