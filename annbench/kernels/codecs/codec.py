"""What a codec is: the type that decides, as a kernel compiles, how vectors are coded and scored.

A vector is normalised (for cosine), centred, scaled, projected on orthonormal axes and, with bytes,
rounded. Projecting never lengthens a distance, so apart from rounding a coded distance is a lower
bound of the scaled true one.

A code is a row of words: the coordinates, zeros, and a tail of three terms. The *cost* of two codes
is half their squared distance; under inner product, minus their product; and under manhattan, which
sums groups of axes in place of projecting, their distance.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.pca import Pca
from annbench.kernels.simd.compiling import inline, method
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.tile import Group, Tile
from annbench.kernels.simd.vector import WIDTH, Vector, from_bits, item, load, sortable, to_bits

FAR = 0x7F800000
"""The cost of padding, above every real one. As a float's bits, it is infinity."""

# The rows of a block's header. The first two and START are also the columns of a code's tail.
BIAS = 0  # float32: what the point adds to each of its costs
STEP = 1  # float32: the length of one unit of its bytes; a header has it negated
ID = START = 2  # START is int32: -128 times the bytes' sum, for an offset on the other side
TAIL = HEADER = 3


class Blocks(NamedTuple):
    """Coded points, WIDTH to a block, laid out for the tile."""

    points: Array  # (blocks, words, WIDTH) int32
    headers: Array  # (blocks, HEADER, WIDTH) int32; padding has id -1


class Codec(NamedTuple):
    """A subclass gives the methods. `training.py` chooses one, and its fields."""

    metric: int
    centre: Array  # (dimensions,) float64
    scale: float
    pca: Pca
    words: int  # of 32 bits, that hold a code's coordinates
    stride: int  # words in a whole code

    @method
    def axes(self) -> int:
        raise NotImplementedError

    @method
    def quantize(self, coordinates: Array, code: Array) -> tuple[float, float]:
        """Write a code. Gives the squared lengths of its rounding, and of the coordinates."""
        raise NotImplementedError

    @method
    def coordinate(self, codes: Array, row: int, axis: int) -> np.float32:
        raise NotImplementedError

    @method
    def decode(self, code: Array, out: Array) -> None:
        raise NotImplementedError

    @method
    def block_words(self) -> int:
        """For each point of a block."""
        raise NotImplementedError

    @method
    def lay_out(self, code: Array, block: Array, slot: int) -> np.float32:
        """Write a point's coordinates into a block. Gives its step there."""
        raise NotImplementedError

    @method
    def score_block(self, blocks: Blocks, block: int, codes: Array, group: Group) -> Tile:
        """Per query, the bits of its float32 costs to the block's points."""
        raise NotImplementedError

    @method
    def score_row(self, rows: Array, row: int, codes: Array, query: int) -> np.float32:
        """The cost of two codes that fill whole cache lines."""
        raise NotImplementedError

    @method
    def loses_nothing(self) -> bool:
        """Its costs are the true distances."""
        return False

    @method
    def error(self, cost: float, square: float) -> float:
        """The most that arithmetic adds to a Euclidean cost, given one side's squared length."""
        raise NotImplementedError


@inline
def term(codes: Array, row: int, column: int) -> np.float32:
    """From a code's tail."""
    return np.float32(from_bits(item(codes, (row + 1) * codes.shape[1] - TAIL + column)))


@inline
def header(blocks: Blocks, block: int, row: int) -> Vector:
    return load(blocks.headers, (HEADER * block + row) * WIDTH, WIDTH)


@inline
def id_at(blocks: Blocks, block: int, slot: int) -> int:
    return int(item(blocks.headers, (HEADER * block + ID) * WIDTH + slot))


@inline
def clipped[Number: (float, np.float32)](value: Number, edge: Number) -> Number:
    """Unlike `min` and `max`, whose rules for NaN are costly, this is two SIMD instructions."""
    value = value if value < edge else edge
    return value if value > -edge else -edge


@inline
def float_cost(value: float | np.float32) -> np.int32:
    """An int32 that sorts as `value` does."""
    return np.int32(sortable(to_bits(np.float32(value))))


@inline
def cost_value(cost: int | np.int32) -> np.float32:
    """The inverse of `float_cost`."""
    return np.float32(from_bits(sortable(np.int32(cost))))
