"""What the cost of a coded point can rule out.

Let a point lie within the scaled distance T of a query of length L. Its own length is then at
most L + T, and its coded distance is at most

    reach = T + drift * (2 L + T) + the query's rounding + the largest rounding of any point,

where `drift` bounds the relative float32 error of centring and projecting. Its cost is therefore
at most (reach^2 - the query's coded length^2) / 2, plus the error of a float32 tile. By inner
product nothing is projected or clipped, and Cauchy-Schwarz bounds the effect of rounding.
"""

import math
from typing import NamedTuple

import numpy as np

from annbench.kernels.compiling import inline, stage
from annbench.kernels.distances import COSINE, IP
from annbench.kernels.memory import Array
from annbench.kernels.panels import FAR, float_cost
from annbench.kernels.space import (
    CODED_LENGTH,
    LENGTH,
    ROUNDING,
    Space,
    axis_count,
    encode_queries,
    stretch,
)

EPSILON32, EPSILON64 = 2.0**-23, 2.0**-52


class Sieve(NamedTuple):
    """A coded space, and the extremes of the training set in it."""

    space: Space
    largest_rounding: float
    largest_length: float


class Limits(NamedTuple):
    """A batch of queries, as one sieve sees it."""

    codes: Array
    terms: Array  # (queries, 3): the slope, margin and shift from distance to cost
    costs: Array  # (queries,) int32: a point that costs this much is ruled out


def make_sieve(space: Space, facts: Array) -> Sieve:
    return Sieve(space, float(facts[:, ROUNDING].max()), float(facts[:, LENGTH].max()))


@stage
def new_limits(sieve: Sieve, queries: Array) -> Limits:
    """Limits that rule out nothing yet."""
    space, dimensions = sieve.space, queries.shape[1]
    codes, facts = encode_queries(space, queries)
    terms = np.empty((len(queries), 3))
    drift = EPSILON32 * (2 + (dimensions + 4) * math.sqrt(len(space.basis.starts)))
    for query in range(len(queries)):
        length, own_rounding = facts[query, LENGTH], facts[query, ROUNDING]
        rounding = (1 + 4 * EPSILON32) * (own_rounding + sieve.largest_rounding)
        if space.metric == IP:
            slope = stretch(queries[query]) * space.scale
            offset = size = 0.0
            for axis in range(dimensions):
                offset += queries[query, axis] * space.centre[axis]
                size += abs(queries[query, axis] * space.centre[axis])
            error = length * sieve.largest_rounding
            error += own_rounding * (sieve.largest_length + sieve.largest_rounding)
            error += (2 * drift + _tile_error(space)) * length * sieve.largest_length
            error += slope * size * EPSILON64 * (dimensions + 4)
            margin, shift = 0.0, slope * offset + 1.001 * error
        else:
            slope = space.scale * (1 + drift)
            margin = 2 * drift * length + rounding + 1e-18
            shift = facts[query, CODED_LENGTH] ** 2 * (2 * _tile_error(space) - 0.5)
        terms[query, 0], terms[query, 1], terms[query, 2] = slope, margin, shift
    return Limits(codes, terms, np.full(len(queries), FAR, np.int32))


@inline
def _tile_error(space: Space) -> float:
    return 0.0 if space.in_bytes else (axis_count(space) + 4) * EPSILON32


@inline
def reach(space: Space, limits: Limits, query: int, distance: float) -> float:
    """The coded distance past which no point lies within the true `distance` of the query."""
    if space.metric == COSINE:
        distance = 2 * (distance + (len(space.centre) + 4) * 2 * EPSILON64)
    return float(limits.terms[query, 0] * math.sqrt(distance) + limits.terms[query, 1])


@inline
def cost_limit(space: Space, limits: Limits, query: int, distance: float) -> int:
    """The cost from which no point is nearer than the true `distance`."""
    if space.metric == IP:
        cost = limits.terms[query, 0] * distance
    elif distance <= 0:
        return -FAR
    else:
        cost = reach(space, limits, query, distance) ** 2 * (0.5 + 2 * _tile_error(space))
    cost += limits.terms[query, 2]
    if space.in_bytes:
        return int(min(max(cost + 2, -FAR), FAR))
    return min(int(float_cost(cost)) + 2, FAR)
