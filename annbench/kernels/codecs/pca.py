"""Projecting on orthonormal axes with the tile: precisely in floats, or roughly in bytes."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.simd.compiling import inline
from annbench.kernels.simd.memory import Array, aligned_zeros
from annbench.kernels.simd.tile import GROUP, group_from, products
from annbench.kernels.simd.vector import WIDTH, from_bits, load, store, to_bits

BYTE_RANGE = 127.0


class Pca(NamedTuple):
    blocks: Array  # of axes, (blocks, words, WIDTH) int32; none keeps the given axes
    starts: Array  # (blocks * WIDTH,) int32: where each axis's sum starts
    step: float  # of the axes' bytes; 0 if they are floats


def make_pca(axes: Array, rough: bool = False) -> Pca:
    """`axes` is (dimensions, count). A `rough` pca is four times as fast, with no error bound."""
    dimensions, count = axes.shape
    blocks, step = -(-count // WIDTH), 0.0
    starts = np.zeros(blocks * WIDTH, np.int32)
    table: Array
    if rough and count:
        step = float(np.abs(axes).max() / BYTE_RANGE)
        table = np.zeros((len(starts), -(-dimensions // (4 * GROUP)) * 4 * GROUP), np.int8)
        table[:count, :dimensions] = np.rint(axes.T / step)
        starts -= 128 * table.sum(axis=1, dtype=np.int32)  # a vector's bytes are 128 too high
    else:
        table = np.zeros((len(starts), dimensions), np.float32)
        table[:count] = axes.T
    words = table.view(np.int32)
    laid_out = aligned_zeros((blocks, words.shape[1], WIDTH), np.int32)
    laid_out[:] = words.reshape(blocks, WIDTH, words.shape[1]).transpose(0, 2, 1)
    return Pca(laid_out, starts, step)


@inline
def project(pca: Pca, vectors: Array, size: int, words: Array, units: Array, out: Array) -> None:
    """Project the first `size` of GROUP vectors. `words` and `units` are room to work in."""
    group = group_from(0, size)
    if pca.step:
        for member in range(size):
            units[member] = pca.step * _to_bytes(vectors[member], words[member].view(np.uint8))
    for block in range(len(pca.blocks)):
        start = load(pca.starts, block * WIDTH, WIDTH)
        if pca.step:
            tile = products(True, pca.blocks, block, words, group, start)
        else:
            tile = products(False, pca.blocks, block, vectors, group, start)
        for member in range(GROUP):
            store(out, member * out.shape[1] + block * WIDTH, tile[member])
    if pca.step:
        for member in range(size):
            sums, unit = out[member], units[member]
            for axis in range(len(pca.starts)):
                sums[axis] = np.float32(to_bits(sums[axis])) * unit


@inline
def _to_bytes(vector: Array, octets: Array) -> float:
    """Stretch a vector over the range of a byte. Returns the length of a step."""
    largest = np.int32(to_bits(np.float32(1e-20)))
    for axis in range(len(vector)):  # positive floats sort as their bits, which SIMD can compare
        largest = max(largest, to_bits(abs(vector[axis])))
    factor = np.float32(BYTE_RANGE) / from_bits(largest)
    for axis in range(min(len(vector), len(octets))):
        octets[axis] = np.int32(vector[axis] * factor + np.float32(128.5))
    return float(1 / factor)
