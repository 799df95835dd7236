"""Blocks of 4 or 2 bits for each axis, made from SQ8 codes and scored against them.

A word holds the axes of two or four words of SQ8, each in its own bits of every byte. The step is
the one that leaves the rounding error at right angles to the point, so a cost is unbiased, and
errs in proportion to the distance (Gao and Long, RaBitQ, 2024).
"""

import math

import numpy as np

from annbench.kernels.codecs.codec import START, STEP, TAIL, Blocks, clipped
from annbench.kernels.codecs.sq8 import SQ8, costs_of
from annbench.kernels.simd.compiling import inline, method
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.tile import Group, Tile, splat_column, zeros
from annbench.kernels.simd.vector import (
    WIDTH,
    Vector,
    add,
    both,
    dot4,
    from_bits,
    item,
    load,
    shifted_right,
    splat,
)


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
        octets, square, product = code.view(np.int8), np.int32(0), np.float32(0)
        for axis in range(4 * self.words):
            square = np.int32(square + octets[axis] * octets[axis])
        factor = np.float32(math.sqrt(4 * self.words / max(int(square), 1)) / self.best_step())
        middle, shared = np.float32(((1 << self.bits()) - 1) / 2), 8 // self.bits()
        for word in range(self.block_words()):
            block[word, slot] = 0
        for word in range(self.words):
            levels = 0
            for byte in range(4):
                value = np.float32(octets[4 * word + byte])
                level = np.rint(clipped(value * factor, middle) + middle)
                product += value * (level - middle)
                levels |= int(level) << 8 * byte
            block[word // shared, slot] |= levels << word % shared * self.bits()
        return np.float32(from_bits(code[STEP - TAIL]) * square / max(product, np.float32(1)))

    def score_block(self, blocks: Blocks, block: int, codes: Array, group: Group) -> Tile:
        """Past the last word the levels are 0, so the query's tail adds nothing there."""
        bits, words, shared = self.bits(), blocks.points.shape[1], 8 // self.bits()
        a, b, c, d = zeros()
        if group[0] == group[3]:
            own = group[0] * codes.shape[1]
            for word in range(words):
                points, at = (
                    load(blocks.points, (block * words + word) * WIDTH, WIDTH),
                    word * shared,
                )
                a = dot4(a, _levels(points, 0, bits), splat(item(codes, own + at), WIDTH))
                b = dot4(b, _levels(points, 1, bits), splat(item(codes, own + at + 1), WIDTH))
                if shared > 2:
                    c = dot4(c, _levels(points, 2, bits), splat(item(codes, own + at + 2), WIDTH))
                    d = dot4(d, _levels(points, 3, bits), splat(item(codes, own + at + 3), WIDTH))
            alone = _costs(blocks, block, codes, group[0], add(add(a, b), add(c, d)), bits)
            return alone, alone, alone, alone
        for word in range(words):
            points = load(blocks.points, (block * words + word) * WIDTH, WIDTH)
            for part in range(shared):
                levels = _levels(points, part, bits)
                each = splat_column(codes, group, word * shared + part)
                a, b = dot4(a, levels, each[0]), dot4(b, levels, each[1])
                c, d = dot4(c, levels, each[2]), dot4(d, levels, each[3])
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
