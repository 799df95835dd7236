"""Concurrent callers of one query each: as fast as they can, and then at set rates."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from annbench.running.queries import Queries, RowNumbers

LOADS = (0.25, 0.5, 0.8)
"""The rates that are offered, as shares of the most that the clients reached."""
SATURATED_SECONDS, LOAD_SECONDS = 0.3, 1.1
"""A load lasts over a second, so that it meets whatever happens once a second."""
LONGEST_LOAD_SECONDS, WANTED_CALLS = 4.0, 250
_MOST_QUERIES = 2000
_PR_SET_TIMERSLACK = 29


class Clients:
    def __init__(
        self,
        search: Callable[..., Any],
        queries: Queries,
        k: int,
        rows: RowNumbers,
        count: int,
    ) -> None:
        self._calls = [
            queries[at : at + 1].arguments(k) for at in range(min(len(queries), _MOST_QUERIES))
        ]
        self._search, self._k, self._rows, self._count = search, k, rows, count

    def saturate(self, ids: Any) -> float:
        """Queries a second, when each client asks again at once. Their answers replace `ids`."""

        def client(number: int, start: float) -> tuple[int, float, dict[int, Any]]:
            answers, made = {}, 0
            while (now := time.perf_counter()) < start + SATURATED_SECONDS or made < 2:
                at = (number + made * self._count) % len(self._calls)
                answers[at], made = self._call(at), made + 1
            return made, now - start, answers

        self._together(lambda number, _: self._call(number % len(self._calls)))  # each connects
        made, seconds, answers = zip(*self._together(client), strict=True)
        for at, found in (pair for own in answers for pair in own.items()):
            ids[at] = self._rows.of(found, 1, self._k)
        return float(sum(made) / max(seconds))

    def offer(self, rate: float, seed: int) -> list[float]:
        """The seconds from when each request was due to its answer. They come at random times."""
        seconds = min(max(LOAD_SECONDS, WANTED_CALLS / rate), LONGEST_LOAD_SECONDS)
        times = np.random.default_rng(seed).uniform(
            0, seconds, (self._count, round(rate * seconds / self._count) or 1)
        )
        schedules = np.sort(times).tolist()

        def client(number: int, start: float) -> list[float]:
            latencies = []
            for made, offset in enumerate(schedules[number]):
                if (wait := start + offset - time.perf_counter()) > 0:
                    time.sleep(wait)
                if wait > -LONGEST_LOAD_SECONDS:  # one that has waited so long is given up
                    self._call((number + made * self._count) % len(self._calls))
                latencies.append(time.perf_counter() - start - offset)
            return latencies

        return [latency for own in self._together(client) for latency in own]

    def _call(self, at: int) -> Any:
        return np.asarray(self._search(*self._calls[at]))

    def _together(self, client: Callable[[int, float], Any]) -> Sequence[Any]:
        starts: list[float] = []
        ready = threading.Barrier(self._count, lambda: starts.append(time.perf_counter()))

        def run(number: int) -> Any:
            if sys.platform == "linux":  # by default, each sleep may last 50 microseconds longer
                ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, 1, 0, 0, 0)
            ready.wait()
            return client(number, starts[0])

        with ThreadPoolExecutor(self._count) as pool:
            return list(pool.map(run, range(self._count)))
