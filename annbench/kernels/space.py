"""The coded space in which scans run, and the coding of vectors into it.

A vector is normalised (for cosine), centred, scaled, projected on orthonormal axes, clipped and,
with bytes, rounded. Projecting and clipping never lengthen a distance, so apart from rounding a
coded distance is a lower bound of the scaled true one.

A code holds the negated coordinates (bytes: 128 minus each), so that adding its product with a
point to the point's half squared length gives a *cost* that sorts as the distance does.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from annbench.kernels.compiling import inline, kernel, stage
from annbench.kernels.distances import COSINE, IP, unit_factor
from annbench.kernels.memory import Array, aligned_zeros, frozen
from annbench.kernels.projection import BYTE_RANGE, Basis, project
from annbench.kernels.simd import from_bits, item
from annbench.kernels.threads import in_slices
from annbench.kernels.tile import GROUP

Number = TypeVar("Number", float, np.float32)

FLOAT_RANGE = 1e14
"""Coordinates are clipped here, so that float32 sums of their squares stay finite."""

# Columns of the facts that coding records about each vector, all in coded units.
LENGTH = 0  # before projection
CODED_LENGTH = 1
ROUNDING = 2  # the length of the rounding error
LOST = 3  # the squared length that projection and clipping removed
FACTS = 4


class Space(NamedTuple):
    metric: int
    centre: Array  # (dimensions,) float64
    scale: float
    basis: Basis
    words: int  # in one code
    in_bytes: bool


class Coded(NamedTuple):
    codes: Array  # (rows, words) int32
    facts: Array  # (rows, FACTS) float64


def encode_all(space: Space, vectors: Array, threads: int) -> Coded:
    """Code training vectors."""
    vectors = frozen(vectors)
    codes = aligned_zeros((len(vectors), space.words), np.int32)
    facts = np.empty((len(vectors), FACTS))
    in_slices(lambda s: encode(space, vectors[s], False, codes[s], facts[s]), len(codes), threads)
    return Coded(codes, facts)


@stage
def encode_queries(space: Space, queries: Array) -> Coded:
    codes = np.empty((len(queries), space.words), np.int32)
    facts = np.empty((len(queries), FACTS))
    encode(space, queries, np.bool_(space.metric == IP), codes, facts)  # type: ignore[arg-type]
    return Coded(codes, facts)


@kernel
def encode(space: Space, vectors: Array, as_direction: bool, codes: Array, facts: Array) -> None:
    """`as_direction` is for queries by inner product, which are stretched and not centred."""
    count, dimensions = vectors.shape
    basis, width = space.basis, max(dimensions, axis_count(space), len(space.basis.starts))
    scaled = np.zeros((GROUP, width), np.float32)
    projected = np.zeros((GROUP, width), np.float32) if len(basis.panels) else scaled
    words, units = np.zeros((GROUP, basis.panels.shape[1]), np.int32), np.empty(GROUP, np.float32)
    for first in range(0, count, GROUP):
        size = min(GROUP, count - first)
        for member in range(size):
            row = first + member
            facts[row, LENGTH] = _centre(space, vectors[row], as_direction, scaled[member])
        project(basis, scaled, size, words, units, projected)
        for member in range(size):
            row = first + member
            square, rounding, kept = quantise(space, projected[member], codes[row])
            facts[row, CODED_LENGTH] = math.sqrt(square)
            facts[row, ROUNDING] = math.sqrt(rounding)
            facts[row, LOST] = max(facts[row, LENGTH] ** 2 - kept, 0.0)


@inline
def axis_count(space: Space) -> int:
    return space.words * 4 if space.in_bytes else space.words


@inline
def clipped(value: Number, edge: Number) -> Number:
    """Unlike `min` and `max`, whose rules for NaN are costly, this is two SIMD instructions."""
    value = value if value < edge else edge
    return value if value > -edge else -edge


@inline
def stretch(query: Array) -> float:
    """The factor by which a query by inner product fills the range of a byte."""
    largest = 0.0
    for axis in range(len(query)):
        largest = max(largest, abs(query[axis]))
    return BYTE_RANGE / largest if largest > 0 else 1.0


@inline
def _centre(space: Space, vector: Array, as_direction: bool, out: Array) -> float:
    factor = unit_factor(vector) if space.metric == COSINE else 1.0
    scale, pull = (stretch(vector), 0.0) if as_direction else (space.scale, 1.0)
    square = 0.0
    for axis in range(len(vector)):
        value = (vector[axis] * factor - pull * space.centre[axis]) * scale
        value = clipped(value, FLOAT_RANGE)
        out[axis] = value
        square += value * value
    return math.sqrt(square)


@inline
def quantise(space: Space, coordinates: Array, code: Array) -> tuple[float, float, float]:
    """Write a code. Returns its squared length, its rounding error's, and that before rounding."""
    square = rounding = kept = 0.0
    if space.in_bytes:
        octets, edge = code.view(np.uint8), np.float32(BYTE_RANGE)
        for axis in range(len(octets)):
            value = clipped(coordinates[axis], edge)
            rounded = np.rint(value)
            octets[axis] = 128 - np.int32(rounded)
            square += rounded * rounded
            rounding += (value - rounded) * (value - rounded)
            kept += value * value  # type: ignore[assignment]
        return square, rounding, kept
    floats = code.view(np.float32)
    for axis in range(len(floats)):
        floats[axis] = -coordinates[axis]
        square += np.float64(floats[axis]) ** 2
    return square, 0.0, square


@inline
def coordinate(in_bytes: bool, codes: Array, row: int, axis: int) -> np.float32:
    """One coordinate of a coded vector."""
    if in_bytes:
        word = item(codes, row * codes.shape[1] + (axis >> 2))
        return np.float32(128 - ((word >> 8 * (axis & 3)) & 255))
    return np.float32(-from_bits(item(codes, row * codes.shape[1] + axis)))


@inline
def decode(in_bytes: bool, code: Array, out: Array) -> None:
    """All coordinates of a coded vector."""
    if in_bytes:
        octets = code.view(np.uint8)
        for axis in range(len(octets)):
            out[axis] = np.float32(128) - np.float32(octets[axis])
    else:
        for axis in range(len(code)):
            out[axis] = -from_bits(code[axis])
