"""What the cost of a coded point can rule out.

Let a point lie within the scaled distance T of a query of length L. Its own length is then at
most L + T, and its coded distance is at most

    radius = T + drift * (2 L + T) + the query's rounding + the point's rounding,

where `drift` bounds the relative float32 error of centring and projecting. The point's rounding is
at most the largest of any point, and at most the largest relative one times L + T.

Under inner product nothing is projected. A query is shortened until its rounding is at most the
bound's `relative`. By Cauchy-Schwarz, a point's cost less its `slack` is then below the true one.
"""

import math
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import STEP, TAIL, Codec, term
from annbench.kernels.codecs.encoding import LENGTH, ROUNDING, encode_queries
from annbench.kernels.codecs.pooling import MOST_POOLED
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.distances import COSINE, IP, MANHATTAN, unit_factor
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, round_up
from annbench.kernels.simd.scratch import Scratch, empty
from annbench.kernels.simd.vector import WIDTH, to_bits

EPSILON32, EPSILON64 = 2.0**-23, 2.0**-52
_UNDERFLOW = 1e-30


class Bound(NamedTuple):
    codec: Codec
    largest: float  # of the points' roundings
    relative: float  # a rounding, as a share of a length


class Thresholds(NamedTuple):
    """A batch of queries, as one bound sees it."""

    codes: Array
    terms: Array  # (queries, 3): the slope and the margin from distance to radius, and the length
    costs: Array  # float32, padded to whole blocks: a point that costs this much is ruled out


def make_bound(codec: Codec, statistics: Array) -> Bound:
    roundings = statistics[:, ROUNDING]
    shares = roundings / np.maximum(statistics[:, LENGTH], 1e-300)
    if codec.metric == IP:
        return Bound(
            codec, 0.0, max(float(np.quantile(shares, 0.9)), 1e-3 * isinstance(codec, SQ8))
        )
    return Bound(codec, float(roundings.max()), float(shares.max()))


@kernel
def slack(bound: Bound, statistics: Array) -> Array:
    """Per point, what must be taken from its costs to make them lower bounds."""
    share = bound.relative + (bound.codec.words + 16) * EPSILON32
    result = np.zeros(len(statistics))
    for row in range(len(result) * (bound.codec.metric == IP)):
        length, rounding = statistics[row, LENGTH], statistics[row, ROUNDING]
        result[row] = 1.001 * (rounding + share * (length + rounding))
    return result


@kernel
def new_thresholds(scratch: Scratch, bound: Bound, queries: Array) -> Thresholds:
    """Thresholds that rule out nothing yet."""
    codec, dimensions = bound.codec, queries.shape[1]
    codes, statistics = encode_queries(scratch, codec, queries)
    terms, costs = (
        empty(scratch, (len(queries), 3), np.float64),
        empty(scratch, round_up(len(queries), WIDTH), np.float32),
    )
    costs.fill(-np.inf)
    drift = EPSILON32 * (2 + (dimensions + 4) * math.sqrt(codec.pca.kept))
    if codec.metric == MANHATTAN:
        drift = EPSILON32 * (4 + MOST_POOLED) * math.sqrt(dimensions)
    for query in range(len(queries)):
        length, rounding = statistics[query, LENGTH], statistics[query, ROUNDING]
        if codec.metric == IP:
            shortening = min(1.0, bound.relative / rounding) if rounding else 1.0
            unit = term(codes, query, STEP) * shortening
            codes[query, STEP - TAIL] = to_bits(np.float32(unit))
            slope = shortening * unit_factor(queries[query]) * codec.scale
            offset = size = 0.0
            for axis in range(dimensions):
                offset += queries[query, axis] * codec.centre[axis]
                size += abs(queries[query, axis] * codec.centre[axis])
            margin = slope * (offset + size * EPSILON64 * (dimensions + 4))
        else:
            slope = codec.scale * (1 + drift)
            margin = 2 * drift * length + 1.001 * rounding + 1e-18
        terms[query, 0], terms[query, 1], terms[query, 2] = slope, margin, length
        costs[query] = np.inf
    return Thresholds(codes, terms, costs)


@inline
def radius(bound: Bound, limits: Thresholds, query: int, distance: float) -> float:
    """The coded distance past which no point lies within the true `distance` of the query."""
    if bound.codec.metric == COSINE:
        distance = 2 * (distance + (len(bound.codec.centre) + 4) * 2 * EPSILON64)
    scaled = limits.terms[query, 0] * (
        distance if bound.codec.metric == MANHATTAN else math.sqrt(distance)
    )
    rounding = bound.relative * (limits.terms[query, 2] + scaled)
    rounding = rounding if rounding < bound.largest else bound.largest
    return float(scaled + limits.terms[query, 1] + 1.001 * rounding)


@inline
def tighten(bound: Bound, limits: Thresholds, query: int, distance: float) -> None:
    """Rule out from now on each point that is no nearer than the true `distance`."""
    if bound.codec.metric == IP:
        cost = limits.terms[query, 0] * distance + limits.terms[query, 1]
    elif distance <= 0:
        cost = -1e38
    else:
        cost = radius(bound, limits, query, distance)
        cost = cost if bound.codec.metric == MANHATTAN else 0.5 * cost * cost
        cost += bound.codec.error(cost, limits.terms[query, 2] ** 2)
    limits.costs[query] = cost + 2 * EPSILON32 * abs(cost) + _UNDERFLOW
