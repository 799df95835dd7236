"""A set of rows, as one bit for each."""

import numpy as np

from annbench.kernels.simd.compiling import inline, stage
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.scratch import Scratch, zeroed
from annbench.kernels.simd.vector import item


@stage
def new_visited(scratch: Scratch, rows: int) -> Array:
    return zeroed(scratch, (rows + 31) // 32, np.int32)


@inline
def visit(visited: Array, row: int) -> bool:
    """Add a row. True if it is new."""
    word, bit = item(visited, row >> 5), 1 << (row & 31)
    visited[np.uint64(row >> 5)] = word | bit
    return bool(word & bit == 0)


@inline
def forget(visited: Array) -> None:
    for word in range(len(visited)):
        visited[word] = 0
