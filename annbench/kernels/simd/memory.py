"""Allocating arrays for kernels, and fetching their rows early."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from annbench.kernels.simd.compiling import inline
from annbench.kernels.simd.vector import per_line, prefetch

type Array = NDArray[Any]
_LINE_BYTES = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line. The threads that fill it also fault its pages in."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % _LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: Array) -> Array:
    copy = aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy


def frozen(vectors: Array, dtype: DTypeLike = np.float32) -> Array:
    """Read-only and in C order. Numba would compile again for any other kind of array."""
    vectors = np.ascontiguousarray(vectors, dtype)
    if vectors.flags.writeable:
        vectors = vectors.view()
        vectors.flags.writeable = False
    return vectors


@inline
def round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


@inline
def prefetch_range(array: Array, first: int, stop: int) -> None:
    """Offsets count elements from the array's start."""
    while first < stop:
        prefetch(array, first)
        first += per_line(array)


@inline
def prefetch_row(array: Array, row: int) -> None:
    prefetch_range(array, row * array.shape[1], (row + 1) * array.shape[1])


def with_room(array: Array, rows: int) -> Array:
    """With at least this many rows. It grows by a share, so that small steps cost little."""
    if len(array) >= rows:
        return array
    grown = aligned_zeros((max(rows, len(array) * 9 // 8), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown
