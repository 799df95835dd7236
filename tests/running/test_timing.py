"""The stopwatch on a fake clock, which only a search moves."""

from itertools import chain, cycle, repeat
from statistics import median

import numpy as np
import pytest

from annbench.running import meters, timing
from annbench.running.queries import Queries, RowNumbers
from annbench.running.timing import Sampling, Stopwatch

QUERIES = Queries(np.random.default_rng(0).random((160, 3), np.float32))


@pytest.fixture
def searching(monkeypatch):
    """Makes a search that takes `each` second a query, and `extras` more for its whole passes."""
    now = [0.0]
    for module in (meters, timing):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])

    def make(each, extras=(), first=0):
        extras, firsts = chain(extras, repeat(0)), chain([first], repeat(0))

        def search(queries, k):
            whole = len(queries) == len(QUERIES)
            now[0] += each * len(queries) + (next(extras) if whole else 0) + next(firsts)
            return (queries[:, :k] * 100).astype(int)

        return search

    return make


def measured(search):
    return Stopwatch(RowNumbers(100), 2, 1).measure(search, QUERIES, Sampling())


@pytest.mark.parametrize(
    ("each", "passes", "calls"), [(1e-6, 25, 160), (1.1e-4, 6, 160), (1e-3, 3, 50), (0.11, 1, 4)]
)
def test_how_many_passes_and_calls(searching, each, passes, calls):
    found = measured(searching(each * 1.001))
    assert found.pass_seconds == pytest.approx([160 * each * 1.001] * passes)
    assert found.latency_seconds == pytest.approx([each * 1.001] * calls)
    assert not found.flags


@pytest.mark.parametrize("stalled", range(3))
def test_a_lone_stall_does_not_decide(searching, stalled):
    found = measured(searching(1e-4, [0] * stalled + [5]))
    assert median(found.pass_seconds) == pytest.approx(0.016)
    assert not found.flags


def test_passes_that_keep_disagreeing_are_flagged(searching):
    assert measured(searching(1e-5, cycle([0, 0, 0.01]))).flags == {timing.NOISY}


@pytest.mark.parametrize(("first", "late"), [(0, 0), (0.001, 0), (2, 2)])
def test_work_put_off_until_the_first_search(searching, first, late):
    search = searching(1e-4, first=first)
    assert Stopwatch(RowNumbers(100), 2, 1).late_build_seconds(
        search, QUERIES[:2]
    ) == pytest.approx(late)
