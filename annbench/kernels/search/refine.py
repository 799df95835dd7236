"""From a candidate list to the k nearest, at full dimension.

Rows may be kept a second time as whole steps above each feature's minimum: one byte a value where
that loses nothing, as for pixels, otherwise two. That reads a quarter or half of what float32
would. Candidates whose estimates are too close to order are measured in float64.
"""

import math
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import clipped, cost_value, float_cost
from annbench.kernels.codecs.encoding import FLOAT_RANGE
from annbench.kernels.distances import COSINE, IP, true_distance, unit_factor
from annbench.kernels.search.candidates import EMPTY, insert, key_row, make_key, new_candidates
from annbench.kernels.search.heap import replace_farthest, sort_heap
from annbench.kernels.simd.compiling import inline, kernel, stage
from annbench.kernels.simd.memory import Array, aligned_zeros, frozen, prefetch_row
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import (
    WIDTH,
    float_total,
    load,
    multiply_add,
    splat,
    subtract,
    to_floats,
)
from annbench.plugin.protocol import METRICS, TrainingSet

_LOSSLESS = 1e-3  # steps
_LARGEST_ESTIMATE = 1e38  # beyond float32, distances tie and are ordered in float64
_AHEAD = 4  # candidates fetched before they are needed


class RefineStore(NamedTuple):
    metric: int
    vectors: Array
    low: Array  # (dimensions,) float64
    scale: float  # steps in a unit
    narrow: Array  # (rows, padded dimensions) uint8, or no rows
    wide: Array  # the same in uint16
    margin: float  # estimates closer than this many steps may be in the wrong order


def make_refine_store(train: TrainingSet, copy: bool) -> RefineStore:
    vectors, metric = frozen(train.vectors), METRICS.index(train.metric)
    count, dimensions = vectors.shape
    width = -(-dimensions // WIDTH) * WIDTH
    no_bytes, no_pairs = np.empty((0, width), np.uint8), np.empty((0, width), np.uint16)
    if not copy:
        return RefineStore(metric, vectors, np.zeros(dimensions), 1.0, no_bytes, no_pairs, 0.0)
    ranges = np.array(in_slices(lambda s: _ranges(metric, vectors[s]), count, train.threads))
    low = ranges[:, 0].min(axis=0)
    extent = float((ranges[:, 1].max(axis=0) - low).max()) or 1.0

    def filled(rows: RefineStore) -> RefineStore:
        size = len(rows.narrow) + len(rows.wide)
        error = max(in_slices(lambda s: _fill(rows, s.start, s.stop), size, train.threads))
        return rows._replace(margin=4 * error)

    for scale in (1.0, 255 / extent):
        trial = RefineStore(metric, vectors, low, scale, no_bytes, no_pairs, 0.0)
        sample = np.zeros((min(count, 256), width), np.uint8)
        if 1 <= extent * scale < 255.5 and filled(trial._replace(narrow=sample)).margin < _LOSSLESS:
            rows = filled(trial._replace(narrow=aligned_zeros((count, width), np.uint8)))
            if rows.margin < _LOSSLESS:
                return rows
    wide = aligned_zeros((count, width), np.uint16)
    return filled(RefineStore(metric, vectors, low, 65535 / extent, no_bytes, wide, 0.0))


@kernel
def _ranges(metric: int, vectors: Array) -> Array:
    ranges = np.empty((2, vectors.shape[1]))
    low, high = ranges[0], ranges[1]
    low.fill(np.inf)
    high.fill(-np.inf)
    for row in range(len(vectors)):
        factor = unit_factor(vectors[row]) if metric == COSINE else 1.0
        for axis in range(len(low)):
            value = vectors[row, axis] * factor
            low[axis] = value if value < low[axis] else low[axis]
            high[axis] = value if value > high[axis] else high[axis]
    return ranges


@kernel
def _fill(rows: RefineStore, first: int, stop: int) -> float:
    """Returns the largest rounding error, in steps."""
    dimensions = len(rows.low)
    steps, errors = np.empty(dimensions, np.int32), np.zeros(dimensions)
    for row in range(first, min(stop, len(rows.narrow) + len(rows.wide))):
        vector = rows.vectors[row]
        factor = unit_factor(vector) if rows.metric == COSINE else 1.0
        for axis in range(dimensions):
            value = (vector[axis] * factor - rows.low[axis]) * rows.scale
            steps[axis] = np.int32(value + 0.5)
            error = abs(value - steps[axis])
            errors[axis] = error if error > errors[axis] else errors[axis]
        if len(rows.narrow):
            for axis in range(dimensions):
                rows.narrow[row, axis] = steps[axis]
        else:
            for axis in range(dimensions):
                rows.wide[row, axis] = steps[axis]
    largest = 0.0
    for axis in range(dimensions):
        largest = max(largest, errors[axis])
    return largest


@stage
def refine(rows: RefineStore, queries: Array, lists: Array, length: int, out: Array) -> None:
    """Write to `out` the nearest of the first `length` points of each candidate list."""
    keys = np.empty(len(lists) * length + _AHEAD, np.int64)
    for position in range(len(keys)):
        keys[position] = EMPTY
    for query in range(len(lists)):
        for rank in range(length):
            keys[query * length + rank] = lists[query, rank]
    steps = np.zeros(rows.wide.shape[1], np.float32)
    ranked, distances = new_candidates(1, length), np.empty(out.shape[1])
    _refine(rows, queries, keys, length, out, steps, ranked, distances)


@inline
def _refine(
    rows: RefineStore,
    queries: Array,
    keys: Array,
    length: int,
    out: Array,
    steps: Array,
    ranked: Array,
    distances: Array,
) -> None:
    for position in range(_AHEAD):
        _fetch(rows, keys[position])
    for query in range(len(queries)):
        if len(rows.narrow) or len(rows.wide):
            _to_steps(rows, queries[query], steps)
        for rank in range(ranked.shape[1]):
            ranked[0, rank] = EMPTY
        for position in range(query * length, (query + 1) * length):
            _fetch(rows, keys[position + _AHEAD])
            if keys[position] < EMPTY:
                row = key_row(keys[position])
                if len(rows.narrow):
                    estimate = _estimate(rows.metric, rows.narrow, row, steps)
                elif len(rows.wide):
                    estimate = _estimate(rows.metric, rows.wide, row, steps)
                else:
                    distance = true_distance(rows.metric, rows.vectors[row], queries[query])
                    estimate = clipped(distance, _LARGEST_ESTIMATE)
                insert(ranked, 0, make_key(float_cost(estimate), row))
        _order_ties(rows, queries[query], ranked[0], distances, out[query])


@inline
def _fetch(rows: RefineStore, key: int) -> None:
    if len(rows.narrow):
        prefetch_row(rows.narrow, key_row(key))
    elif len(rows.wide):
        prefetch_row(rows.wide, key_row(key))
    else:
        prefetch_row(rows.vectors, key_row(key))


@inline
def _to_steps(rows: RefineStore, query: Array, steps: Array) -> None:
    factor = unit_factor(query) if rows.metric in (COSINE, IP) else 1.0
    scale, pull = (1.0, 0.0) if rows.metric == IP else (rows.scale, 1.0)
    for axis in range(len(query)):
        value = (query[axis] * factor - pull * rows.low[axis]) * scale
        steps[axis] = clipped(value, FLOAT_RANGE)


@inline
def _estimate(metric: int, table: Array, row: int, steps: Array) -> float:
    """The distance in steps; by inner product, up to a constant."""
    sums = splat(np.float32(0), WIDTH)
    if metric == IP:
        for axis in range(0, len(steps), WIDTH):
            point = to_floats(load(table, row * len(steps) + axis, WIDTH))
            sums = multiply_add(sums, point, load(steps, axis, WIDTH))
        return -float(float_total(sums))
    for axis in range(0, len(steps), WIDTH):
        point = to_floats(load(table, row * len(steps) + axis, WIDTH))
        gap = subtract(point, load(steps, axis, WIDTH))
        sums = multiply_add(sums, gap, gap)
    return math.sqrt(float_total(sums))


@inline
def _order_ties(
    rows: RefineStore, query: Array, ranked: Array, distances: Array, out: Array
) -> None:
    """Write the first of `ranked` to `out`, ordering each run of near ties by true distance."""
    first = 0
    while first < len(out):
        if first >= len(ranked) or ranked[first] >= EMPTY:
            out[first] = -1
            first += 1
            continue
        stop = first + 1
        while stop < len(ranked) and _within_margin(
            rows, ranked[min(stop, len(out)) - 1], ranked[stop]
        ):
            stop += 1
        out[first] = key_row(ranked[first])
        if stop - first > 1:
            ids, size = out[first:], min(stop, len(out)) - first
            for rank in range(size):
                distances[rank] = np.inf
            for rank in range(first, stop):
                row = key_row(ranked[rank])
                distance = true_distance(rows.metric, rows.vectors[row], query)
                if distance < distances[0]:
                    replace_farthest(distances, ids, size, distance, row)
            sort_heap(distances, ids, size)
        first = stop


@inline
def _within_margin(rows: RefineStore, nearer: int, farther: int) -> bool:
    low, high = cost_value(nearer >> 32), cost_value(farther >> 32)
    return bool(farther < EMPTY and high - low <= rows.margin + 2e-6 * abs(low))
