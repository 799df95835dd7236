"""Codes that keep each coordinate as a float, where bytes would lose too much or be slow.

Distances are summed from differences, since expanding the square cancels between near points.
"""

import numpy as np

from annbench.kernels.codecs.codec import BIAS, Blocks, Codec, header, term
from annbench.kernels.distances import COSINE, EUCLIDEAN, IP, MANHATTAN
from annbench.kernels.simd.compiling import inline
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.tile import (
    DIFFERENCES,
    PRODUCTS,
    SQUARED_DIFFERENCES,
    Group,
    Tile,
    accumulate,
    lone_sum,
    sums,
    zeros,
)
from annbench.kernels.simd.vector import (
    LINE,
    WIDTH,
    first_lanes,
    float_total,
    from_bits,
    item,
    load,
    multiply_add,
    splat,
)


class Float32(Codec):
    def axes(self) -> int:
        return self.words

    def quantize(self, coordinates: Array, code: Array) -> tuple[float, float]:
        floats, kept = code.view(np.float32), 0.0
        for axis in range(self.words):
            floats[axis] = coordinates[axis]
            kept += coordinates[axis] * coordinates[axis]
        return 0.0, kept

    def coordinate(self, codes: Array, row: int, axis: int) -> np.float32:
        return np.float32(from_bits(item(codes, row * codes.shape[1] + axis)))

    def decode(self, code: Array, out: Array) -> None:
        for axis in range(self.words):
            out[axis] = from_bits(code[axis])

    def block_words(self) -> int:
        return self.words

    def lay_out(self, code: Array, block: Array, slot: int) -> np.float32:
        for word in range(self.words):
            block[word, slot] = code[word]
        return np.float32(0)

    def score_block(self, blocks: Blocks, block: int, codes: Array, group: Group) -> Tile:
        bias, weight = header(blocks, block, BIAS), splat(_weight(self.metric), WIDTH)
        if group[0] == group[3] and self.metric in (EUCLIDEAN, COSINE):
            alone = lone_sum(SQUARED_DIFFERENCES, blocks.points, block, codes, group[0], zeros()[0])
            alone = multiply_add(bias, alone, weight)
            return alone, alone, alone, alone
        if self.metric == IP:
            a, b, c, d = sums(PRODUCTS, blocks.points, block, codes, group, zeros())
        elif self.metric == MANHATTAN:
            a, b, c, d = sums(DIFFERENCES, blocks.points, block, codes, group, zeros())
        else:
            a, b, c, d = sums(SQUARED_DIFFERENCES, blocks.points, block, codes, group, zeros())
        return (
            multiply_add(bias, a, weight),
            multiply_add(bias, b, weight),
            multiply_add(bias, c, weight),
            multiply_add(bias, d, weight),
        )

    def score_row(self, rows: Array, row: int, codes: Array, query: int) -> np.float32:
        stride, kind = codes.shape[1], PRODUCTS if self.metric == IP else SQUARED_DIFFERENCES
        at, own, last = row * stride, query * stride, stride - LINE
        lanes = accumulate(
            kind,
            splat(np.int32(0), LINE),
            first_lanes(load(rows, at + last, LINE), self.words - last),
            first_lanes(load(codes, own + last, LINE), self.words - last),
        )
        for word in range(0, last, LINE):
            point = load(rows, at + word, LINE)
            lanes = accumulate(kind, lanes, point, load(codes, own + word, LINE))
        return np.float32(term(rows, row, BIAS) + _weight(self.metric) * float_total(lanes))

    def error(self, cost: float, square: float) -> float:
        return cost * (self.words + 8) * 2.0**-23


@inline
def _weight(metric: int) -> np.float32:
    return np.float32(-1 if metric == IP else 1 if metric == MANHATTAN else 0.5)
