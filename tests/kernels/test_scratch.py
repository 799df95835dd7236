"""Arrays on a kernel's stack."""

import numba
import numpy as np
import pytest

from annbench.kernels.simd.scratch import minus_ones, on_stack, zeroed


@numba.njit
def sums_and_addresses(rows):
    scratch = on_stack()
    arrays = [zeroed(scratch, (rows, 3), np.int32) for _ in range(5)]
    last = minus_ones(scratch, rows, np.int64)
    for number, array in enumerate(arrays):
        array.fill(number)
    return [each.sum() for each in arrays], last.sum(), [each.ctypes.data for each in arrays]


@pytest.mark.parametrize("rows", [0, 7, 2000, 10**5])  # all fit, some do, none does
def test_arrays_are_aligned_and_apart(rows):
    sums, last, addresses = sums_and_addresses(rows)
    assert (sums, last) == ([3 * rows * number for number in range(5)], -rows)
    assert not any(address % 64 for address in addresses)
