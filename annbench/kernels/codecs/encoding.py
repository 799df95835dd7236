"""From vectors to codes, by any codec."""

import math
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import Codec, clipped
from annbench.kernels.codecs.pca import BYTE_RANGE, project
from annbench.kernels.distances import COSINE, IP, unit_factor
from annbench.kernels.simd.compiling import inline, kernel, stage
from annbench.kernels.simd.memory import Array, aligned_zeros, frozen
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.tile import GROUP

FLOAT_RANGE = 1e14
"""Coordinates are clipped here, so that float32 sums of their squares stay finite."""

# Columns of the statistics that coding records about each vector, all in coded units.
LENGTH = 0  # before projection
CODED_LENGTH = 1
ROUNDING = 2  # the length of the rounding error
RESIDUAL = 3  # the squared length that projection and clipping removed
STATISTICS = 4


class Coded(NamedTuple):
    codes: Array  # (rows, words) int32
    statistics: Array  # (rows, STATISTICS) float64


def encode_all(codec: Codec, vectors: Array, threads: int) -> Coded:
    """Code training vectors."""
    vectors = frozen(vectors)
    codes = aligned_zeros((len(vectors), codec.words), np.int32)
    statistics = np.empty((len(vectors), STATISTICS))
    in_slices(
        lambda s: encode(codec, vectors[s], False, codes[s], statistics[s]), len(codes), threads
    )
    return Coded(codes, statistics)


@stage
def encode_queries(codec: Codec, queries: Array) -> Coded:
    codes = np.empty((len(queries), codec.words), np.int32)
    statistics = np.empty((len(queries), STATISTICS))
    encode(codec, queries, np.bool_(codec.metric == IP), codes, statistics)  # type: ignore[arg-type]
    return Coded(codes, statistics)


@kernel
def encode(
    codec: Codec, vectors: Array, as_direction: bool, codes: Array, statistics: Array
) -> None:
    """`as_direction` is for queries by inner product, which are stretched and not centred."""
    count, dimensions = vectors.shape
    pca, width = codec.pca, max(dimensions, codec.axes(), len(codec.pca.starts))
    scaled = np.zeros((GROUP, width), np.float32)
    projected = np.zeros((GROUP, width), np.float32) if len(pca.blocks) else scaled
    words, units = np.zeros((GROUP, pca.blocks.shape[1]), np.int32), np.empty(GROUP, np.float32)
    for first in range(0, count, GROUP):
        size = min(GROUP, count - first)
        for member in range(size):
            row = first + member
            statistics[row, LENGTH] = _centre(codec, vectors[row], as_direction, scaled[member])
        project(pca, scaled, size, words, units, projected)
        for member in range(size):
            row = first + member
            square, rounding, kept = codec.quantize(projected[member], codes[row])
            statistics[row, CODED_LENGTH] = math.sqrt(square)
            statistics[row, ROUNDING] = math.sqrt(rounding)
            statistics[row, RESIDUAL] = max(statistics[row, LENGTH] ** 2 - kept, 0.0)


@inline
def stretch(query: Array) -> float:
    """The factor by which a query by inner product fills the range of a byte."""
    largest = 0.0
    for axis in range(len(query)):
        largest = max(largest, abs(query[axis]))
    return BYTE_RANGE / largest if largest > 0 else 1.0


@inline
def _centre(codec: Codec, vector: Array, as_direction: bool, out: Array) -> float:
    factor = unit_factor(vector) if codec.metric == COSINE else 1.0
    scale, pull = (stretch(vector), 0.0) if as_direction else (codec.scale, 1.0)
    square = 0.0
    for axis in range(len(vector)):
        value = (vector[axis] * factor - pull * codec.centre[axis]) * scale
        value = clipped(value, FLOAT_RANGE)
        out[axis] = value
        square += value * value
    return math.sqrt(square)
