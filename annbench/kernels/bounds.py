"""Exact search through codes: what a cost can rule out, and the finishing of what it cannot.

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
from annbench.kernels.distances import COSINE, IP, true_distance
from annbench.kernels.memory import Array
from annbench.kernels.nearest import Nearest, new_nearest, replace_farthest
from annbench.kernels.panels import FAR, ID, Panels, costs, float_cost
from annbench.kernels.simd import WIDTH, first_lane, less, splat
from annbench.kernels.space import (
    CODED_LENGTH,
    LENGTH,
    ROUNDING,
    Coded,
    Space,
    axis_count,
    encode_queries,
    stretch,
)
from annbench.kernels.tile import Group

EPSILON32, EPSILON64 = 2.0**-23, 2.0**-52


class Points(NamedTuple):
    """The training set, as exact search sees it."""

    space: Space
    vectors: Array
    panels: Panels
    largest_rounding: float
    largest_length: float


class Progress(NamedTuple):
    """The state of a batch of queries."""

    queries: Array
    codes: Array
    nearest: Nearest
    terms: Array  # (queries, 3): the slope, margin and shift from distance to cost
    limits: Array  # (queries,) int32: a point that costs this much is ruled out


def exact_points(space: Space, vectors: Array, coded: Coded, panels: Panels) -> Points:
    rounding, length = coded.facts[:, ROUNDING].max(), coded.facts[:, LENGTH].max()
    return Points(space, vectors, panels, float(rounding), float(length))


@stage
def begin(points: Points, queries: Array, out: Array) -> Progress:
    space, dimensions = points.space, queries.shape[1]
    codes, facts = encode_queries(space, queries)
    terms = np.empty((len(queries), 3))
    drift = EPSILON32 * (2 + (dimensions + 4) * math.sqrt(len(space.basis) * WIDTH))
    for query in range(len(queries)):
        length, own_rounding = facts[query, LENGTH], facts[query, ROUNDING]
        rounding = (1 + 4 * EPSILON32) * (own_rounding + points.largest_rounding)
        if space.metric == IP:
            slope = stretch(queries[query]) * space.scale
            offset = size = 0.0
            for axis in range(dimensions):
                offset += queries[query, axis] * space.centre[axis]
                size += abs(queries[query, axis] * space.centre[axis])
            error = length * points.largest_rounding
            error += own_rounding * (points.largest_length + points.largest_rounding)
            error += (2 * drift + _tile_error(space)) * length * points.largest_length
            error += slope * size * EPSILON64 * (dimensions + 4)
            margin, shift = 0.0, slope * offset + 1.001 * error
        else:
            slope = space.scale * (1 + drift)
            margin = 2 * drift * length + rounding + 1e-18
            shift = facts[query, CODED_LENGTH] ** 2 * (2 * _tile_error(space) - 0.5)
        terms[query, 0], terms[query, 1], terms[query, 2] = slope, margin, shift
    return Progress(queries, codes, new_nearest(out), terms, np.full(len(queries), FAR, np.int32))


@inline
def _tile_error(space: Space) -> float:
    return 0.0 if space.in_bytes else (axis_count(space) + 4) * EPSILON32


@inline
def reach(points: Points, progress: Progress, query: int) -> float:
    """The coded distance past which no point can improve the query's answer."""
    distance = progress.nearest.distances[query, 0]
    if points.space.metric == COSINE:
        distance = 2 * (distance + (points.vectors.shape[1] + 4) * 2 * EPSILON64)
    return float(progress.terms[query, 0] * math.sqrt(distance) + progress.terms[query, 1])


@inline
def _limit(points: Points, progress: Progress, query: int) -> int:
    space, distance = points.space, progress.nearest.distances[query, 0]
    if space.metric == IP:
        cost = progress.terms[query, 0] * distance
    elif distance <= 0:
        return -FAR
    else:
        cost = reach(points, progress, query) ** 2 * (0.5 + 2 * _tile_error(space))
    cost += progress.terms[query, 2]
    if space.in_bytes:
        return int(min(max(cost + 2, -FAR), FAR))
    return min(int(float_cost(cost)) + 2, FAR)


@inline
def finish_panels(
    points: Points, first: int, stop: int, progress: Progress, group: Group, size: int
) -> None:
    """Scan panels for `size` queries, and measure each point that the bound lets through."""
    limits = progress.limits
    for panel in range(first, stop):
        a, b, c, d = costs(points.space.in_bytes, points.panels, panel, progress.codes, group)
        masks = (
            less(a, splat(limits[group[0]], WIDTH)),
            less(b, splat(limits[group[1]], WIDTH)),
            less(c, splat(limits[group[2]], WIDTH)),
            less(d, splat(limits[group[3]], WIDTH)),
        )
        if masks[0] | masks[1] | masks[2] | masks[3]:
            for member in range(size):
                if masks[member]:
                    _finish(points, panel, masks[member], progress, group[member])


@inline
def _finish(points: Points, panel: int, mask: int, progress: Progress, query: int) -> None:
    distances, ids = progress.nearest.distances[query], progress.nearest.ids[query]
    while mask:
        row = points.panels.headers[panel, ID, first_lane(mask)]
        mask &= mask - 1
        distance = true_distance(points.space.metric, points.vectors[row], progress.queries[query])
        if distance < distances[0]:
            replace_farthest(distances, ids, len(ids), distance, row)
    progress.limits[query] = _limit(points, progress, query)
