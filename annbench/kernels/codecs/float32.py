"""Codes that keep each coordinate as a float, where bytes would lose too much or be slow."""

import numpy as np

from annbench.kernels.codecs.codec import (
    BIAS,
    FAR,
    Blocks,
    Codec,
    CodedRows,
    cost_value,
    float_cost,
)
from annbench.kernels.distances import IP
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.tile import Group, Tile, products
from annbench.kernels.simd.vector import (
    LINE,
    WIDTH,
    float_total,
    from_bits,
    item,
    load,
    multiply_add,
    sortable,
    splat,
    to_bits,
)


class Float32(Codec):
    def axes(self) -> int:
        return self.words

    def quantize(self, coordinates: Array, code: Array) -> tuple[float, float, float]:
        floats, square = code.view(np.float32), 0.0
        for axis in range(len(floats)):
            floats[axis] = -coordinates[axis]
            square += np.float64(floats[axis]) ** 2
        return square, 0.0, square

    def decode(self, code: Array, out: Array) -> None:
        for axis in range(len(code)):
            out[axis] = -from_bits(code[axis])

    def coordinate(self, codes: Array, row: int, axis: int) -> np.float32:
        return np.float32(-from_bits(item(codes, row * codes.shape[1] + axis)))

    def to_point(self, code: Array, correction: float, point: Array) -> np.int32:
        weight, square = 0.0 if self.metric == IP else 0.5, 0.0
        for word in range(len(code)):
            point[word] = to_bits(-from_bits(code[word]))
            square += np.float64(from_bits(code[word])) ** 2
        return np.int32(to_bits(np.float32(weight * (square + correction))))

    def score_block(self, blocks: Blocks, block: int, codes: Array, group: Group) -> Tile:
        bias = load(blocks.headers, (2 * block + BIAS) * WIDTH, WIDTH)
        a, b, c, d = products(False, blocks.points, block, codes, group, bias)
        return sortable(a), sortable(b), sortable(c), sortable(d)

    def score_row(self, rows: CodedRows, row: int, codes: Array, query: int) -> np.int32:
        words, sums = codes.shape[1], splat(np.int32(0), LINE)
        for word in range(0, words, LINE):
            point = load(rows.points, row * words + word, LINE)
            sums = multiply_add(sums, load(codes, query * words + word, LINE), point)
        return float_cost(from_bits(item(rows.biases, row)) + float_total(sums))

    def value_of(self, cost: np.int32) -> float:
        return np.float64(cost_value(cost))

    def cost_above(self, value: float) -> int:
        return min(int(float_cost(value)) + 2, FAR)

    def summing_error(self) -> float:
        return (self.words + 4) * 2.0**-23
