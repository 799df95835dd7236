"""What a codec is: the type that decides, as a kernel compiles, how vectors are coded and scored.

A vector is normalised (for cosine), centred, scaled, projected on orthonormal axes, clipped and,
with bytes, rounded. Projecting and clipping never lengthen a distance, so apart from rounding a
coded distance is a lower bound of the scaled true one.

A code holds the negated coordinates (bytes: 128 minus each), so that adding its product with a
point to the point's half squared length gives a *cost* that sorts as the distance does.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from annbench.kernels.codecs.pca import Pca
from annbench.kernels.simd.compiling import inline, method
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.tile import Group, Tile
from annbench.kernels.simd.vector import from_bits, sortable, to_bits

Number = TypeVar("Number", float, np.float32)

FAR = 0x7F800000
"""The cost of padding, above every real one. As a float's bits, it is infinity."""

# One row of a block's header each.
BIAS = 0
ID = 1


class Blocks(NamedTuple):
    """Coded points, WIDTH to a block, laid out for the tile."""

    points: Array  # (blocks, words, WIDTH) int32
    headers: Array  # (blocks, 2, WIDTH) int32; padding has id -1


class CodedRows(NamedTuple):
    """Coded points one by one, each of whole cache lines, for searches that jump between them."""

    points: Array
    biases: Array


class Codec(NamedTuple):
    """A subclass gives the methods. `training.py` chooses one, and its fields."""

    metric: int
    centre: Array  # (dimensions,) float64
    scale: float
    pca: Pca
    words: int  # of 32 bits, in one code

    @method
    def axes(self) -> int:
        raise NotImplementedError

    @method
    def quantize(self, coordinates: Array, code: Array) -> tuple[float, float, float]:
        """Write a code. Gives the squared lengths of it, its rounding, and its coordinates."""
        raise NotImplementedError

    @method
    def decode(self, code: Array, out: Array) -> None:
        raise NotImplementedError

    @method
    def coordinate(self, codes: Array, row: int, axis: int) -> np.float32:
        raise NotImplementedError

    @method
    def to_point(self, code: Array, correction: float, point: Array) -> np.int32:
        """Write a code's plain coordinates, and return the bias from which its costs start."""
        raise NotImplementedError

    @method
    def score_block(self, blocks: Blocks, block: int, codes: Array, group: Group) -> Tile:
        """Per query, int32 that sort as its distances to the block's points."""
        raise NotImplementedError

    @method
    def score_row(self, rows: CodedRows, row: int, codes: Array, query: int) -> np.int32:
        raise NotImplementedError

    @method
    def value_of(self, cost: np.int32) -> float:
        """The number that a cost stands for."""
        raise NotImplementedError

    @method
    def cost_above(self, value: float) -> int:
        raise NotImplementedError

    @method
    def summing_error(self) -> float:
        """A bound on the relative error of a cost's arithmetic."""
        raise NotImplementedError


@inline
def clipped(value: Number, edge: Number) -> Number:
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
