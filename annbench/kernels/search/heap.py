"""A query's k nearest points by true distance: a binary heap with the farthest on top."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.simd.compiling import inline, stage
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.scratch import Scratch, empty


class Heaps(NamedTuple):
    distances: Array  # (queries, k) float64
    ids: Array  # (queries, k) int32


@stage
def new_heaps(scratch: Scratch, ids: Array) -> Heaps:
    """Empty heaps that keep their ids in the given array."""
    ids.fill(-1)
    distances = empty(scratch, ids.shape, np.float64)
    distances.fill(np.inf)
    return Heaps(distances, ids)


@inline
def replace_farthest(distances: Array, ids: Array, size: int, distance: float, row: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += distances[min(child + 1, size - 1)] > distances[child]
        if distances[child] <= distance:
            break
        distances[at], ids[at] = distances[child], ids[child]
        at = child
    distances[at], ids[at] = distance, row


@inline
def sort_heap(distances: Array, ids: Array, size: int) -> None:
    """Put the nearest first."""
    for last in range(size - 1, 0, -1):
        distance, row = distances[last], ids[last]
        distances[last], ids[last] = distances[0], ids[0]
        replace_farthest(distances, ids, last, distance, row)
