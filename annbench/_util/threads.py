"""Threads that help a caller with its tasks.

`ThreadPoolExecutor` refuses all work once the main thread has ended, though a server's other
threads may go on for days. These helpers are daemons, and serve whoever still runs.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from typing import Any


class _Helpers:
    def __init__(self, count: int) -> None:
        self._waiting: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        for _ in range(count):
            threading.Thread(target=self._serve, name="annbench-helper", daemon=True).start()

    def submit[Result](self, work: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._waiting.put((future, work))
        return future

    def _serve(self) -> None:
        while True:
            # In a call of its own, so that an idle helper keeps no task's arrays alive.
            _fulfil(*self._waiting.get())


def _fulfil[Result](future: Future[Result], work: Callable[[], Result]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


@cache
def _helpers(count: int, _process: int) -> _Helpers:
    """Kept, since starting threads takes as long as many searches. A fork needs its own."""
    return _Helpers(count)


def in_background[Result](work: Callable[[], Result], helpers: int) -> Future[Result]:
    """Start `work` on one of so many threads, as soon as one is free."""
    return _helpers(helpers, os.getpid()).submit(work)


def each[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> list[Result]:
    """`work` of each task, in order, done by the caller and `threads - 1` helpers."""
    tasks = list(tasks)
    if threads == 1 or len(tasks) < 2:
        return [work(task) for task in tasks]
    results: dict[int, Result] = {}
    waiting = enumerate(tasks)

    def take_tasks() -> None:
        for number, task in waiting:
            results[number] = work(task)

    helpers = [in_background(take_tasks, threads - 1) for _ in range(threads - 1)]
    try:
        take_tasks()
    finally:
        deque(waiting, 0)  # after an error, leave the helpers nothing to start
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[number] for number in range(len(tasks))]
