"""Projecting on orthonormal axes with the tile: precisely in floats, or roughly in bytes."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.simd.compiling import inline
from annbench.kernels.simd.memory import Array, aligned_zeros
from annbench.kernels.simd.tile import (
    BYTE_PRODUCTS,
    PRODUCTS,
    group_from,
    lone_sum,
    splat_column,
    sums,
    zeros,
)
from annbench.kernels.simd.vector import (
    BYTE_OFFSET,
    BYTE_RANGE,
    WIDTH,
    from_bits,
    store,
    times,
    to_bits,
    to_floats,
)

_LEAST_EXTENT = 1e-15  # keeps a product of two steps a normal float32


class Pca(NamedTuple):
    blocks: Array  # of axes, (blocks, words, WIDTH) int32; none keeps the given axes
    kept: int  # how many
    step: float  # of the axes' bytes; 0 if they are floats


def make_pca(axes: Array, rough: bool = False) -> Pca:
    """`axes` is (dimensions, count). A `rough` one is four times as fast, with no error bound."""
    dimensions, count = axes.shape
    blocks, unit = -(-count // WIDTH), 0.0
    table: Array
    if rough and count:
        unit = float(np.abs(axes).max() / BYTE_RANGE)
        table = np.zeros((blocks * WIDTH, -(-dimensions // 4) * 4), np.int64)
        table[:count, :dimensions] = np.rint(axes.T / unit)
        table = (table + BYTE_OFFSET).astype(np.uint8)
    else:
        table = np.zeros((blocks * WIDTH, dimensions), np.float32)
        table[:count] = axes.T
    words = table.view(np.int32)
    laid_out = aligned_zeros((blocks, words.shape[1], WIDTH), np.int32)
    laid_out[:] = words.reshape(blocks, WIDTH, words.shape[1]).transpose(0, 2, 1)
    return Pca(laid_out, count, unit)


@inline
def project(pca: Pca, vectors: Array, size: int, words: Array, out: Array) -> None:
    """Project `size` vectors, up to GROUP. `words` is room for their bytes and two terms."""
    group, count = group_from(0, size), pca.blocks.shape[1]
    if pca.step:
        for member in range(size):
            _to_bytes(vectors[member], words[member], pca.step)
    for block in range(len(pca.blocks)):
        if pca.step:
            start, units = splat_column(words, group, count), splat_column(words, group, count + 1)
            if size == 1:
                alone = lone_sum(BYTE_PRODUCTS, pca.blocks, block, words, group[0], start[0])
                tile = alone, alone, alone, alone
            else:
                tile = sums(BYTE_PRODUCTS, pca.blocks, block, words, group, start)
            for member in range(size):
                values = times(to_floats(tile[member]), units[member])
                store(out, member * out.shape[1] + block * WIDTH, values)
        else:
            tile = sums(PRODUCTS, pca.blocks, block, vectors, group, zeros())
            for member in range(size):
                store(out, member * out.shape[1] + block * WIDTH, tile[member])


@inline
def byte_step(vector: Array, count: int) -> np.float32:
    """The step with which the first `count` values fill the range of a byte."""
    largest = np.int32(to_bits(np.float32(_LEAST_EXTENT)))
    for axis in range(count):  # positive floats sort as their bits, which SIMD can compare
        largest = max(largest, to_bits(abs(vector[axis])))
    return np.float32(from_bits(largest) / np.float32(BYTE_RANGE))


@inline
def _to_bytes(vector: Array, words: Array, axes_step: float) -> None:
    count, octets = min(len(vector), 4 * (len(words) - 2)), words.view(np.int8)
    unit, summed = byte_step(vector, count), np.int32(0)
    factor = np.float32(1) / unit
    for axis in range(count):
        octets[axis] = whole = np.int32(np.rint(vector[axis] * factor))
        summed = np.int32(summed + whole)
    words[-2], words[-1] = -BYTE_OFFSET * summed, to_bits(np.float32(unit * axes_step))
