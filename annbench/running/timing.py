"""Timing one setting: passes over the whole batch, then one-query calls.

Repeating queries makes times steady, and rewards an index that remembers its answers. So a time
that looks too good is checked against queries that the index cannot have seen.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench.running.meters import COMPILED, Timed, timed
from annbench.running.queries import Queries, RowNumbers
from annbench.scoring.statistics import without_stall

type SearchCall = Callable[..., Any]
type Found = NDArray[np.int32]

ANSWERS_VARY = "passes answered differently"
FASTER_ON_REPEATS = "implausibly faster on repeated queries"
NOISY = "passes disagree widely"
SINGLES_DIFFER = "one-query calls answered differently"

PLAUSIBLE_PASS_GAIN = 2.0
PLAUSIBLE_CALL_GAIN = 4.0
PASS_JITTER_SECONDS = 500e-6
CALL_JITTER_SECONDS = 20e-6
FRESH_TRIES = 3
LATE_WORK_RATIO, LATE_WORK_SECONDS = 10.0, 0.01
SPOT_CHECK = 16
"""A lone long pass is checked on one query in this many."""
WIDE_SPREAD = 1.5
MAX_PASSES = 25
MAX_CALLS = 1000


@dataclass(frozen=True)
class Sampling:
    """How long to keep timing one setting."""

    pass_seconds: float = 0.1
    """Passes go on until there are three and they add up to this."""
    latency_seconds: float = 0.05
    """One-query calls go on until there are ten and they add up to this; 0 for none."""
    patience_seconds: float = 0.35
    """Either stops once it has taken this long, however few there are."""
    least_calls: int = 0
    """So many one-query calls are made however long they take."""

    def divided(self, parts: int) -> Sampling:
        return replace(self, **{n: v / parts for n, v in vars(self).items() if "seconds" in n})


@dataclass(frozen=True)
class Timing:
    ids: Found
    """From the first pass."""
    pass_seconds: Sequence[float]
    ignored_seconds: Sequence[float]
    latency_seconds: Sequence[float]
    flags: frozenset[str]


class Stopwatch:
    """Times the settings of one index, and remembers what they showed about it."""

    def __init__(self, rows: RowNumbers, k: int, threads: int) -> None:
        self._rows, self._k, self._threads = rows, k, threads
        self._fastest_per_query: float | None = None
        self._nudges = 0

    def late_build_seconds(self, search: SearchCall, rows: Queries) -> float:
        """What an index put off until it was searched. `rows` are a few training rows."""
        first, second = (
            timed(partial(search, *queries.arguments(self._k)), self._threads)
            for queries in (rows, self._unseen(rows))
        )
        late = first.seconds - first.compiling - second.seconds
        return late if late > LATE_WORK_RATIO * second.seconds + LATE_WORK_SECONDS else 0.0

    def measure(self, search: SearchCall, queries: Queries, sampling: Sampling) -> Timing:
        flags: set[str] = set()
        ids, passes, ignored = self._passes(search, queries, sampling, flags)
        if honest := self._unflattered(search, queries, ids, passes):
            flags.add(FASTER_ON_REPEATS)
            passes, ignored = honest, [*ignored, *(s for s in passes if s not in honest)]
        elif len(passes) > 1:
            low, high = np.percentile(without_stall(passes), (25, 75))
            if high > WIDE_SPREAD * low:
                flags.add(NOISY)
        per_query = median(passes) / len(queries)
        self._fastest_per_query = min(self._fastest_per_query or per_query, per_query)
        latencies = self._latencies(search, queries, ids, per_query, sampling, flags)
        return Timing(ids, passes, ignored, latencies, frozenset(flags))

    def _passes(
        self, search: SearchCall, queries: Queries, sampling: Sampling, flags: set[str]
    ) -> tuple[Found, list[float], list[float]]:
        """The first pass's ids, the seconds that count, and those that do not."""
        first = self._pass(search, queries)
        flags |= first.flags
        ignored = []
        if COMPILED in first.flags:
            ignored.append(first.seconds)
            first = self._pass(search, queries)
        counted, made = [first.seconds], [first.seconds]
        while len(made) < MAX_PASSES:
            spent = sum(without_stall(made))
            if len(made) >= 3 and spent >= sampling.pass_seconds:
                break
            if spent >= sampling.patience_seconds and (
                len(made) > 1 or not self._stalled(search, queries, spent)
            ):
                break
            again = self._pass(search, queries)
            flags |= again.flags
            made.append(again.seconds)
            same = np.array_equal(again.result, first.result)
            if not same:
                flags.add(ANSWERS_VARY)
            (counted if same or again.seconds >= first.seconds else ignored).append(again.seconds)
        return first.result, counted, ignored

    def _stalled(self, search: SearchCall, queries: Queries, seconds: float) -> bool:
        """Whether a few of the queries show that all of them need not take this long."""
        few = self._unseen(queries[::SPOT_CHECK])
        expected = self._pass(search, few).seconds * len(queries) / len(few)
        return PLAUSIBLE_PASS_GAIN * expected < seconds

    def _pass(self, search: SearchCall, queries: Queries) -> Timed[Found]:
        arguments = queries.arguments(self._k)

        def answer() -> Any:
            found = search(*arguments)
            # A lazy object would do its work when it is read, so reading it is timed too.
            return found if type(found) is np.ndarray else self._checked(found, len(queries))

        done = timed(answer, self._threads)
        return Timed(self._checked(done.result, len(queries)), done.seconds, done.flags)

    def _unflattered(
        self, search: SearchCall, queries: Queries, ids: Found, passes: Sequence[float]
    ) -> list[float]:
        """The seconds to use instead, if repeating the queries made the passes faster."""
        first, usual = passes[0], median(passes[1:] or passes)
        plausible = PLAUSIBLE_PASS_GAIN * usual + PASS_JITTER_SECONDS
        earlier = (self._fastest_per_query or 0) * len(queries)
        if max(first, earlier) <= plausible:
            return []
        fresh: list[float] = []
        for _ in range(FRESH_TRIES):
            done = self._pass(search, self._unseen(queries[np.roll(np.arange(len(queries)), 1)]))
            if np.array_equal(done.result, ids) and (ids != ids[0]).any():
                return [max(first, earlier)]  # it repeats its answer whatever it is asked
            if done.seconds <= plausible:
                return []
            fresh.append(done.seconds)
        return fresh

    def _latencies(
        self,
        search: SearchCall,
        queries: Queries,
        ids: Found,
        batch_per_query: float,
        sampling: Sampling,
        flags: set[str],
    ) -> list[float]:
        if not sampling.latency_seconds:
            return []
        sample = queries[
            np.arange(max(min(len(queries), MAX_CALLS), sampling.least_calls)) % len(queries)
        ]
        done = timed(lambda: self._calls(search, sample, sampling), self._threads)
        flags |= done.flags
        seconds, found = done.result
        if self._faster_when_seen(search, sample, seconds):
            flags.add(FASTER_ON_REPEATS)
            return self._calls(search, self._unseen(sample), sampling)[0]
        if (
            median(seconds) < batch_per_query
            and _overlap(found[: len(ids)], ids[: len(found)]) < 0.5
        ):
            flags.add(SINGLES_DIFFER)
            return []
        return seconds

    def _faster_when_seen(
        self, search: SearchCall, queries: Queries, seconds: Sequence[float]
    ) -> bool:
        usual = median(seconds)
        plausible = PLAUSIBLE_CALL_GAIN * usual + CALL_JITTER_SECONDS
        # Queries that were quick, asked again in a form that is new: an honest index is as quick.
        quick = [row for row, taken in enumerate(seconds) if taken <= usual] * FRESH_TRIES
        return all(
            self._calls(search, self._unseen(queries[row : row + 1]), Sampling())[0][0] > plausible
            for row in quick[:FRESH_TRIES]
        )

    def _calls(
        self, search: SearchCall, queries: Queries, sampling: Sampling
    ) -> tuple[list[float], Found]:
        clock, k, array = perf_counter, self._k, np.ndarray
        seconds: list[float] = []
        answers = []
        spent = 0.0
        for at in range(len(queries)):
            arguments = queries[at : at + 1].arguments(k)
            start = clock()
            found = search(*arguments)
            if type(found) is not array:
                found = self._checked(found, 1)
            end = clock()
            answers.append(self._checked(found, 1))
            del found  # freed here, not inside the next call's timing
            seconds.append(end - start)
            spent += end - start
            enough = len(seconds) >= 10 and spent >= sampling.latency_seconds
            if (enough or spent >= sampling.patience_seconds) and at >= sampling.least_calls - 1:
                break
        return seconds, np.concatenate(answers)

    def _checked(self, found: object, count: int) -> Found:
        return self._rows.of(found, count, self._k)

    def _unseen(self, queries: Queries) -> Queries:
        self._nudges += 1
        return queries.nudged(self._nudges)


def _overlap(first: Found, second: Found) -> float:
    """The share of the ids in `first` that are in the same row of `second`."""
    rows = np.arange(len(first), dtype=np.int64)[:, None] << 32
    return float(np.isin(rows + first, rows + second).mean())
