"""Scalar quantization to a byte for each axis. Each vector has its own step: none is clipped."""

import numpy as np

from annbench.kernels.codecs.codec import BIAS, START, STEP, TAIL, Blocks, Codec, header, term
from annbench.kernels.codecs.pca import byte_step
from annbench.kernels.simd.byte_products import dot4
from annbench.kernels.simd.compiling import inline
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.tile import (
    BYTE_PRODUCTS,
    Group,
    Tile,
    lone_sum,
    splat_column,
    sums,
    zeros,
)
from annbench.kernels.simd.vector import (
    BYTE_OFFSET,
    LINE,
    WIDTH,
    Vector,
    first_lanes,
    from_bits,
    item,
    load,
    multiply_add,
    plus,
    splat,
    times,
    to_bits,
    to_floats,
    total,
    xor,
)

_FLIP = np.int32(np.uint32(0x01010101 * BYTE_OFFSET).view(np.int32))


class SQ8(Codec):
    def axes(self) -> int:
        return 4 * self.words

    def quantize(self, coordinates: Array, code: Array) -> tuple[float, float]:
        octets, unit = code.view(np.int8), byte_step(coordinates, 4 * self.words)
        factor, square, summed = np.float32(1) / unit, np.int32(0), np.int32(0)
        rounding = kept = 0.0
        for axis in range(4 * self.words):
            value = coordinates[axis]
            rounded = np.rint(value * factor)
            octets[axis] = whole = np.int32(rounded)
            square, summed = np.int32(square + whole * whole), np.int32(summed + whole)
            rounding += (value - rounded * unit) * (value - rounded * unit)
            kept += value * value
        code[BIAS - TAIL] = to_bits(np.float32(0.5 * square * unit * unit))
        code[STEP - TAIL], code[START - TAIL] = to_bits(unit), -128 * summed
        return rounding, kept

    def coordinate(self, codes: Array, row: int, axis: int) -> np.float32:
        word = item(codes, row * codes.shape[1] + (axis >> 2))
        return np.float32(np.int8(word >> 8 * (axis & 3))) * term(codes, row, STEP)

    def decode(self, code: Array, out: Array) -> None:
        octets, unit = code.view(np.int8), from_bits(code[STEP - TAIL])
        for axis in range(4 * self.words):
            out[axis] = np.float32(octets[axis]) * unit

    def block_words(self) -> int:
        return self.words

    def lay_out(self, code: Array, block: Array, slot: int) -> np.float32:
        for word in range(self.words):
            block[word, slot] = code[word] ^ _FLIP
        return np.float32(from_bits(code[STEP - TAIL]))

    def score_block(self, blocks: Blocks, block: int, codes: Array, group: Group) -> Tile:
        tail = codes.shape[1] - TAIL
        start = splat_column(codes, group, tail + START) if BYTE_OFFSET else zeros()
        if group[0] == group[3]:
            alone = lone_sum(BYTE_PRODUCTS, blocks.points, block, codes, group[0], start[0])
            alone = costs_of(blocks, block, codes, group[0], alone)
            return alone, alone, alone, alone
        a, b, c, d = sums(BYTE_PRODUCTS, blocks.points, block, codes, group, start)
        return (
            costs_of(blocks, block, codes, group[0], a),
            costs_of(blocks, block, codes, group[1], b),
            costs_of(blocks, block, codes, group[2], c),
            costs_of(blocks, block, codes, group[3], d),
        )

    def score_row(self, rows: Array, row: int, codes: Array, query: int) -> np.float32:
        stride, flip = codes.shape[1], splat(_FLIP, LINE)
        at, own, last = row * stride, query * stride, stride - LINE
        tail = first_lanes(load(codes, own + last, LINE), self.words - last)
        lanes = dot4(splat(np.int32(0), LINE), xor(load(rows, at + last, LINE), flip), tail)
        for word in range(0, last, LINE):
            point = xor(load(rows, at + word, LINE), flip)
            lanes = dot4(lanes, point, load(codes, own + word, LINE))
        start = item(codes, own + stride - TAIL + START) * (BYTE_OFFSET > 0)
        product = np.float32(np.int32(total(lanes) + start))
        bias = term(rows, row, BIAS) + term(codes, query, BIAS)
        return np.float32(bias - product * term(rows, row, STEP) * term(codes, query, STEP))

    def error(self, cost: float, square: float) -> float:
        """The product is exact. What follows it cancels, in float32."""
        return (cost + square) * 2.0**-19


@inline
def costs_of(blocks: Blocks, block: int, codes: Array, query: int, products: Vector) -> Vector:
    bias = plus(header(blocks, block, BIAS), splat(term(codes, query, BIAS), WIDTH))
    scaled = times(to_floats(products), header(blocks, block, STEP))
    return multiply_add(bias, scaled, splat(term(codes, query, STEP), WIDTH))
