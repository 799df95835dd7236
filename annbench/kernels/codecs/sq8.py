"""Scalar quantization to one byte for each axis."""

import numpy as np

from annbench.kernels.codecs.codec import BIAS, FAR, Blocks, Codec, CodedRows, clipped
from annbench.kernels.codecs.pca import BYTE_RANGE
from annbench.kernels.distances import IP
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.tile import Group, Tile, products
from annbench.kernels.simd.vector import LINE, WIDTH, dot4, item, load, splat, total


class SQ8(Codec):
    def axes(self) -> int:
        return 4 * self.words

    def quantize(self, coordinates: Array, code: Array) -> tuple[float, float, float]:
        square = rounding = kept = 0.0
        octets, edge = code.view(np.uint8), np.float32(BYTE_RANGE)
        for axis in range(len(octets)):
            value = clipped(coordinates[axis], edge)
            rounded = np.rint(value)
            octets[axis] = 128 - np.int32(rounded)
            square += rounded * rounded
            rounding += (value - rounded) * (value - rounded)
            kept += value * value  # type: ignore[assignment]
        return square, rounding, kept

    def decode(self, code: Array, out: Array) -> None:
        octets = code.view(np.uint8)
        for axis in range(len(octets)):
            out[axis] = np.float32(128) - np.float32(octets[axis])

    def coordinate(self, codes: Array, row: int, axis: int) -> np.float32:
        word = item(codes, row * codes.shape[1] + (axis >> 2))
        return np.float32(128 - ((word >> 8 * (axis & 3)) & 255))

    def to_point(self, code: Array, correction: float, point: Array) -> np.int32:
        weight = 0.0 if self.metric == IP else 0.5
        octets, signed = code.view(np.uint8), point.view(np.int8)
        square = summed = 0
        for axis in range(len(octets)):
            value = 128 - int(np.int64(octets[axis]))
            signed[axis] = value
            square += value * value
            summed += value
        # A query's bytes are 128 too high, which the second term takes back.
        return np.int32(int(weight * (square + min(correction, 1e9))) - 128 * summed)

    def score_block(self, blocks: Blocks, block: int, codes: Array, group: Group) -> Tile:
        bias = load(blocks.headers, (2 * block + BIAS) * WIDTH, WIDTH)
        return products(True, blocks.points, block, codes, group, bias)

    def score_row(self, rows: CodedRows, row: int, codes: Array, query: int) -> np.int32:
        words, sums = codes.shape[1], splat(np.int32(0), LINE)
        for word in range(0, words, LINE):
            point = load(rows.points, row * words + word, LINE)
            sums = dot4(sums, load(codes, query * words + word, LINE), point)
        return np.int32(item(rows.biases, row) + total(sums))

    def value_of(self, cost: np.int32) -> float:
        return np.float64(cost)

    def cost_above(self, value: float) -> int:
        return int(min(max(value + 2, -FAR), FAR))

    def summing_error(self) -> float:
        return 0.0
