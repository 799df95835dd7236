"""Blocks of 4 or 2 bits for each axis, made from SQ8 codes and scored against them.

A word holds the axes of two or four words of SQ8, each in its own bits of every byte. The step is
the one that leaves the rounding error at right angles to the point, so a cost is unbiased, and
errs in proportion to the distance (Gao and Long, RaBitQ, 2024).
"""

import math

import numpy as np

from annbench.kernels.codecs.codec import BIAS, START, STEP, TAIL, Blocks, Codec, clipped, term
from annbench.kernels.codecs.sq8 import SQ8, costs_of
from annbench.kernels.simd.byte_products import SMALL_SUM, add_small, dot4, small_dot4
from annbench.kernels.simd.compiling import inline, kernel, method
from annbench.kernels.simd.memory import Array, aligned_zeros
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.tile import Group, Tile, splat_column, zeros
from annbench.kernels.simd.vector import (
    BYTE_RANGE,
    LINE,
    WIDTH,
    Vector,
    add,
    both,
    first_lanes,
    from_bits,
    item,
    load,
    shifted_right,
    splat,
    to_bits,
    total,
)

_ROW_TAIL = 2


class SQ4(SQ8):
    @method
    def bits(self) -> int:
        return 4

    @method
    def best_step(self) -> float:
        """In standard deviations, for normal values (Max, 1960)."""
        return 0.3352

    def block_words(self) -> int:
        return -(-self.words * self.bits() // 8)

    def lay_out(self, code: Array, block: Array, slot: int) -> np.float32:
        for word in range(self.block_words()):
            block[word, slot] = 0
        factor, shared, product = _factor(self, code), 8 // self.bits(), np.float32(0)
        for word in range(self.words):
            levels, product = _rounded(code, word, factor, self.bits(), product)
            block[word // shared, slot] |= levels << word % shared * self.bits()
        return _step(self, code, product)

    def score_row(self, rows: Array, row: int, codes: Array, query: int) -> np.float32:
        """Against one of `nibble_rows`."""
        size, own, lanes = rows.shape[1], query * codes.shape[1], splat(np.int32(0), LINE)
        at, upper = row * size, own + _lower_words(self, size)
        for word in range(0, size, LINE):
            points = first_lanes(load(rows, at + word, LINE), size - _ROW_TAIL - word)
            lanes = _both_halves(lanes, points, codes, own + word, upper + word)
        start = item(codes, own + codes.shape[1] - TAIL + START) * 15 >> 8
        product = np.float32(np.int32(total(lanes) + start)) * term(codes, query, STEP)
        bias, step = from_bits(item(rows, at + size - 2)), from_bits(item(rows, at + size - 1))
        return np.float32(bias + term(codes, query, BIAS) - product * step)

    def score_block(self, blocks: Blocks, block: int, codes: Array, group: Group) -> Tile:
        """Past the last word the levels are 0, so the query's tail adds nothing there."""
        bits, words, shared = self.bits(), blocks.points.shape[1], 8 // self.bits()
        a, b, c, d = zeros()
        run = SMALL_SUM // (2 * ((1 << bits) - 1) * int(BYTE_RANGE))  # products for each sum
        if group[0] == group[3]:
            for first in range(0, words, run):
                stop = min(first + run, words)
                for part in _lone_sums(blocks, block, codes, group[0], first, stop, bits):
                    a = add_small(a, part)
            alone = _costs(blocks, block, codes, group[0], a, bits)
            return alone, alone, alone, alone
        for first in range(0, words, run // shared):
            stop = min(first + run // shared, words)
            small = _small_sums(blocks, block, codes, group, first, stop, bits)
            a, b = add_small(a, small[0]), add_small(b, small[1])
            c, d = add_small(c, small[2]), add_small(d, small[3])
        return (
            _costs(blocks, block, codes, group[0], a, bits),
            _costs(blocks, block, codes, group[1], b, bits),
            _costs(blocks, block, codes, group[2], c, bits),
            _costs(blocks, block, codes, group[3], d, bits),
        )


class SQ2(SQ4):
    def bits(self) -> int:
        return 2

    def best_step(self) -> float:
        return 0.9957


BY_BITS: dict[int, type[SQ8]] = {8: SQ8, 4: SQ4, 2: SQ2}


def nibble_rows(codec: SQ4, codes: Array, threads: int = 1) -> Array:
    """Rows of whole cache lines, each ending in its bias and its step.

    The lower halves of its bytes hold the first words of a code, and the upper halves the rest.
    """
    rows = aligned_zeros((len(codes), nibble_stride(codec)), np.int32)
    in_slices(lambda part: _write_nibbles(codec, codes[part], rows[part]), len(codes), threads)
    return rows


def nibble_stride(codec: Codec) -> int:
    return -(-(codec.words + 2 * _ROW_TAIL) // (2 * LINE)) * LINE


@kernel
def _write_nibbles(codec: SQ4, codes: Array, rows: Array) -> None:
    lower = _lower_words(codec, rows.shape[1])
    for row in range(len(codes)):
        factor, product = _factor(codec, codes[row]), np.float32(0)
        for word in range(codec.words):
            levels, product = _rounded(codes[row], word, factor, codec.bits(), product)
            rows[row, word - lower * (word >= lower)] |= levels << 4 * (word >= lower)
        rows[row, -2], rows[row, -1] = (
            codes[row, BIAS - TAIL],
            to_bits(_step(codec, codes[row], product)),
        )


@inline
def _lower_words(codec: SQ4, size: int) -> int:
    """So that reading a query's words for the upper halves stays within its code."""
    return min(size - _ROW_TAIL, codec.stride - size)


@inline
def _both_halves(lanes: Vector, points: Vector, codes: Array, lower: int, upper: int) -> Vector:
    mask = splat(np.int32(0x0F0F0F0F), LINE)
    lanes = dot4(lanes, both(points, mask), load(codes, lower, LINE))
    points = shifted_right(points, splat(np.int32(4), LINE))
    return dot4(lanes, both(points, mask), load(codes, upper, LINE))


@inline
def _square(codec: SQ4, code: Array) -> int:
    octets, square = code.view(np.int8), np.int32(0)
    for axis in range(4 * codec.words):
        square = np.int32(square + octets[axis] * octets[axis])
    return int(square)


@inline
def _factor(codec: SQ4, code: Array) -> np.float32:
    """From bytes to levels."""
    return np.float32(math.sqrt(4 * codec.words / max(_square(codec, code), 1)) / codec.best_step())


@inline
def _rounded(
    code: Array, word: int, factor: np.float32, bits: int, product: np.float32
) -> tuple[int, np.float32]:
    """A word's levels, and `product` plus theirs with its bytes."""
    levels, middle = 0, np.float32(((1 << bits) - 1) / 2)
    for byte in range(4):
        value = np.float32(np.int8(code[word] >> 8 * byte))
        level = np.rint(clipped(value * factor, middle) + middle)
        product += value * (level - middle)
        levels |= int(level) << 8 * byte
    return levels, product


@inline
def _step(codec: SQ4, code: Array, product: np.float32) -> np.float32:
    return np.float32(
        from_bits(code[STEP - TAIL]) * _square(codec, code) / max(product, np.float32(1))
    )


@inline
def _lone_sums(
    blocks: Blocks, block: int, codes: Array, query: int, first: int, stop: int, bits: int
) -> Tile:
    """A sum for each part of a byte, so that none waits for another."""
    words, shared, (a, b, c, d) = blocks.points.shape[1], 8 // bits, zeros()
    for word in range(first, stop):
        points = load(blocks.points, (block * words + word) * WIDTH, WIDTH)
        at = query * codes.shape[1] + word * shared
        a = small_dot4(a, _levels(points, 0, bits), splat(item(codes, at), WIDTH))
        b = small_dot4(b, _levels(points, 1, bits), splat(item(codes, at + 1), WIDTH))
        if shared > 2:
            c = small_dot4(c, _levels(points, 2, bits), splat(item(codes, at + 2), WIDTH))
            d = small_dot4(d, _levels(points, 3, bits), splat(item(codes, at + 3), WIDTH))
    return a, b, c, d


@inline
def _small_sums(
    blocks: Blocks, block: int, codes: Array, group: Group, first: int, stop: int, bits: int
) -> Tile:
    words, shared, (a, b, c, d) = blocks.points.shape[1], 8 // bits, zeros()
    for word in range(first, stop):
        points = load(blocks.points, (block * words + word) * WIDTH, WIDTH)
        for part in range(shared):
            levels = _levels(points, part, bits)
            each = splat_column(codes, group, word * shared + part)
            a, b = small_dot4(a, levels, each[0]), small_dot4(b, levels, each[1])
            c, d = small_dot4(c, levels, each[2]), small_dot4(d, levels, each[3])
    return a, b, c, d


@inline
def _levels(points: Vector, part: int, bits: int) -> Vector:
    shifted = shifted_right(points, splat(np.int32(part * bits), WIDTH))
    return both(shifted, splat(np.int32(0x01010101 * ((1 << bits) - 1)), WIDTH))


@inline
def _costs(
    blocks: Blocks, block: int, codes: Array, query: int, products: Vector, bits: int
) -> Vector:
    start = item(codes, (query + 1) * codes.shape[1] - TAIL + START) * ((1 << bits) - 1) >> 8
    return costs_of(blocks, block, codes, query, add(products, splat(np.int32(start), WIDTH)))
