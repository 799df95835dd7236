"""Selecting and sorting keys."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from annbench.kernels.search.keys import RUN, select, sort


@numba.njit
def selected_and_sorted(keys, rank):
    first, second = keys.copy(), keys.copy()
    select(first, rank)
    sort(second, np.empty(RUN, np.int64))
    return first, second


@given(count=st.integers(1, 2500), costs=st.sampled_from([1, 3, 2**30]), seed=st.integers(0, 99))
def test_as_numpy_does(count, costs, seed):
    random = np.random.default_rng(seed)
    keys = random.integers(-costs, costs, count) << 32 | random.permutation(count)
    selected, ordered = selected_and_sorted(keys, rank := random.integers(count))
    np.testing.assert_array_equal(ordered, np.sort(keys))
    np.testing.assert_array_equal(np.sort(selected), ordered)
    assert selected[rank] == ordered[rank] == selected[: rank + 1].max()
