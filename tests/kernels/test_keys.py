"""Selecting and sorting keys."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from annbench.kernels.search.keys import RUN, keep_below, limit_for, select, sort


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


@numba.njit
def thinned(keys, count, least, most):
    return keys[: keep_below(keys, count, limit_for(keys[:count], least, most))]


@given(count=st.integers(8, 700), costs=st.sampled_from([1, 3, 2**30]), seed=st.integers(0, 99))
def test_thinning_keeps_the_least_in_their_order(count, costs, seed):
    random = np.random.default_rng(seed)
    keys = random.integers(-costs, costs, count) << 32 | random.permutation(count)
    least, most = np.sort(random.integers(1, count + 1, 2))
    kept = thinned(np.r_[keys, [-(2**62)] * 8], count, least, most)
    assert least <= len(kept) <= most
    np.testing.assert_array_equal(kept, keys[keys <= np.sort(keys)[len(kept) - 1]])
