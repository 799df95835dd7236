"""What the cost of a coded point can rule out.

Let a point lie within the scaled distance T of a query of length L. Its own length is then at
most L + T, and its coded distance is at most

    radius = T + drift * (2 L + T) + the query's rounding + the largest rounding of any point,

where `drift` bounds the relative float32 error of centring and projecting. Its cost is therefore
at most (radius^2 - the query's coded length^2) / 2, plus the error of a float32 tile. By inner
product nothing is projected or clipped, and Cauchy-Schwarz bounds the effect of rounding.
"""

import math
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import FAR, Codec
from annbench.kernels.codecs.encoding import CODED_LENGTH, LENGTH, ROUNDING, encode_queries, stretch
from annbench.kernels.distances import COSINE, IP
from annbench.kernels.simd.compiling import inline, stage
from annbench.kernels.simd.memory import Array

EPSILON32, EPSILON64 = 2.0**-23, 2.0**-52


class Bound(NamedTuple):
    """A codec, and the extremes of the training set in it."""

    codec: Codec
    largest_rounding: float
    largest_length: float


class Thresholds(NamedTuple):
    """A batch of queries, as one bound sees it."""

    codes: Array
    terms: Array  # (queries, 3): the slope, margin and shift from distance to cost
    costs: Array  # (queries,) int32: a point that costs this much is ruled out


def make_bound(codec: Codec, statistics: Array) -> Bound:
    return Bound(codec, float(statistics[:, ROUNDING].max()), float(statistics[:, LENGTH].max()))


@stage
def new_thresholds(bound: Bound, queries: Array) -> Thresholds:
    """Thresholds that rule out nothing yet."""
    codec, dimensions = bound.codec, queries.shape[1]
    codes, statistics = encode_queries(codec, queries)
    terms = np.empty((len(queries), 3))
    drift = EPSILON32 * (2 + (dimensions + 4) * math.sqrt(len(codec.pca.starts)))
    for query in range(len(queries)):
        length, own_rounding = statistics[query, LENGTH], statistics[query, ROUNDING]
        rounding = (1 + 4 * EPSILON32) * (own_rounding + bound.largest_rounding)
        if codec.metric == IP:
            slope = stretch(queries[query]) * codec.scale
            offset = size = 0.0
            for axis in range(dimensions):
                offset += queries[query, axis] * codec.centre[axis]
                size += abs(queries[query, axis] * codec.centre[axis])
            error = length * bound.largest_rounding
            error += own_rounding * (bound.largest_length + bound.largest_rounding)
            error += (2 * drift + codec.summing_error()) * length * bound.largest_length
            error += slope * size * EPSILON64 * (dimensions + 4)
            margin, shift = 0.0, slope * offset + 1.001 * error
        else:
            slope = codec.scale * (1 + drift)
            margin = 2 * drift * length + rounding + 1e-18
            shift = statistics[query, CODED_LENGTH] ** 2 * (2 * codec.summing_error() - 0.5)
        terms[query, 0], terms[query, 1], terms[query, 2] = slope, margin, shift
    return Thresholds(codes, terms, np.full(len(queries), FAR, np.int32))


@inline
def radius(codec: Codec, limits: Thresholds, query: int, distance: float) -> float:
    """The coded distance past which no point lies within the true `distance` of the query."""
    if codec.metric == COSINE:
        distance = 2 * (distance + (len(codec.centre) + 4) * 2 * EPSILON64)
    return float(limits.terms[query, 0] * math.sqrt(distance) + limits.terms[query, 1])


@inline
def cost_limit(codec: Codec, limits: Thresholds, query: int, distance: float) -> int:
    """The cost from which no point is nearer than the true `distance`."""
    if codec.metric == IP:
        cost = limits.terms[query, 0] * distance
    elif distance <= 0:
        return -FAR
    else:
        cost = radius(codec, limits, query, distance) ** 2 * (0.5 + 2 * codec.summing_error())
    return codec.cost_above(cost + limits.terms[query, 2])
