"""An index as kernels read it."""

from typing import NamedTuple

import numba
import numpy as np

from annbench.kernels.simd.held import Held


class Inner(NamedTuple):
    flag: bool
    table: np.ndarray
    narrow: np.float32


def test_a_kernel_reads_each_part_whatever_its_size_and_alignment():
    table = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    held = Held((True, Inner(False, table[:, ::2], np.float32(1.5)), np.int32(-7), (0.25, 8.0)))
    del table

    @numba.njit
    def read(held):
        first, (flag, table, narrow), small, pair = held.index
        return first, flag, table.shape, table[1, 1, 2], narrow, small, pair

    assert read(held) == (True, False, (2, 2, 4), 22, 1.5, -7, (0.25, 8.0))
