"""From vectors to codes, by any codec."""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from annbench._util.arrays import Readable
from annbench.kernels.codecs.codec import BIAS, STEP, TAIL, Codec, clipped
from annbench.kernels.codecs.pca import project
from annbench.kernels.distances import COSINE, HAMMING, IP, unit_factor
from annbench.kernels.simd.compiling import inline, kernel, stage
from annbench.kernels.simd.memory import Array, aligned_zeros, frozen
from annbench.kernels.simd.scratch import HEAP, Scratch, empty, zeroed
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.tile import GROUP
from annbench.kernels.simd.vector import WIDTH

FLOAT_RANGE = 1e14
"""So many times the typical length. Beyond it, float32 sums of squares could overflow."""

# Columns of the statistics that coding records about each vector, all in coded units.
LENGTH = 0  # before projection
ROUNDING = 1  # the length of the rounding error
RESIDUAL = 2  # the squared length that projection removed
STATISTICS = 3
_AT_ONCE, _MOST_WORDS_HELD = 1024, 2**25


class Coded(NamedTuple):
    codes: Array  # (rows, stride) int32
    statistics: Array  # (rows, STATISTICS) float64


def encode_all(codec: Codec, vectors: Readable, threads: int, as_queries: bool = False) -> Coded:
    codes = aligned_zeros((len(vectors), codec.stride), np.int32)
    statistics = np.empty((len(vectors), STATISTICS))
    in_slices(
        lambda s: encode(HEAP, codec, frozen(vectors[s]), as_queries, codes[s], statistics[s]),
        len(codes),
        threads,
        _AT_ONCE,
    )
    return Coded(codes, statistics)


class LazyCodes:
    """Makes codes on demand, for rows that are no larger than their codes."""

    def __init__(self, codec: Codec, vectors: Readable) -> None:
        self._codec, self._vectors = codec, vectors

    def __len__(self) -> int:
        return len(self._vectors)

    def __getitem__(self, rows: Any) -> Array:
        return encode_all(self._codec, self._vectors[rows], 1).codes


def encode_sparingly(codec: Codec, vectors: Readable, threads: int) -> Coded:
    """As `encode_all`, but the codes of many narrow rows are never all held at once."""
    wide = isinstance(vectors, np.ndarray) and vectors.itemsize >= 4
    if wide or len(vectors) * codec.stride < _MOST_WORDS_HELD:
        return encode_all(codec, vectors, threads)
    statistics = np.empty((len(vectors), STATISTICS), np.float32)

    def record(rows: slice) -> None:
        statistics[rows] = encode_all(codec, vectors[rows], 1).statistics

    in_slices(record, len(vectors), threads)
    return Coded(cast(Array, LazyCodes(codec, vectors)), statistics)


def decoded(codec: Codec, codes: Array) -> Array:
    """The coordinates, exactly, in float64."""
    payload = codes[:, : codec.words]
    if codec.axes() == codec.words:
        return payload.view(np.float32).astype(np.float64)
    steps = codes[:, STEP - TAIL, None].view(np.float32).astype(np.float64)
    return np.asarray(payload.view(np.int8) * steps)


@stage
def encode_queries(scratch: Scratch, codec: Codec, queries: Array) -> Coded:
    codes = zeroed(scratch, (len(queries), codec.stride), np.int32)
    statistics = empty(scratch, (len(queries), STATISTICS), np.float64)
    encode(scratch, codec, queries, True, codes, statistics)
    return Coded(codes, statistics)


@kernel
def encode(
    scratch: Scratch,
    codec: Codec,
    vectors: Array,
    as_queries: bool,
    codes: Array,
    statistics: Array,
) -> None:
    """Under inner product a query is a direction: it gets length 1, and is not centred."""
    (count, dimensions), pca = vectors.shape, codec.pca
    members, width = min(GROUP, count), max(codec.axes(), len(pca.blocks) * WIDTH)
    scaled = zeroed(scratch, (members, max(dimensions, width)), np.float32)
    projected = zeroed(scratch, (members, width), np.float32) if pca.kept else scaled
    words = zeroed(scratch, (members, pca.blocks.shape[1] + 2), np.int32)
    _encode(codec, vectors, as_queries, scaled, projected, words, Coded(codes, statistics))


@inline
def _encode(
    codec: Codec,
    vectors: Array,
    as_queries: bool,
    scaled: Array,
    projected: Array,
    words: Array,
    out: Coded,
) -> None:
    (count, dimensions), pca, (codes, statistics) = vectors.shape, codec.pca, out
    as_direction = as_queries and codec.metric == IP
    for first in range(0, count, GROUP):
        size = min(GROUP, count - first)
        for member in range(size):
            row = first + member
            statistics[row, LENGTH] = _centre(codec, vectors[row], as_direction, scaled[member])
        project(pca, scaled, size, words, projected)
        for member in range(size):
            row = first + member
            rounding, kept = codec.quantize(projected[member], codes[row])
            statistics[row, ROUNDING] = math.sqrt(rounding)
            lost = statistics[row, LENGTH] ** 2 - kept
            statistics[row, RESIDUAL] = max(lost, 0.0) if 0 < pca.kept < dimensions else 0.0
            if as_direction:
                codes[row, BIAS - TAIL] = 0
            if codec.metric == HAMMING:
                _append_bits(vectors[row], codes[row, codec.words :])


@inline
def _append_bits(vector: Array, words: Array) -> None:
    for first in range(0, len(vector), 32):
        word = 0
        for bit in range(min(32, len(vector) - first)):
            word |= int(vector[first + bit] > 0) << bit
        words[first // 32] = word


@inline
def _centre(codec: Codec, vector: Array, as_direction: bool, out: Array) -> float:
    factor = unit_factor(vector) if codec.metric == COSINE or as_direction else 1.0
    scale, pull = (1.0, 0.0) if as_direction else (codec.scale, 1.0)
    square = 0.0
    for axis in range(len(vector)):
        value = (vector[axis] * factor - pull * codec.centre[axis]) * scale
        value = clipped(value, FLOAT_RANGE)
        out[axis] = value
        square += value * value
    return math.sqrt(square)
