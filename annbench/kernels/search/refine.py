"""From a candidate list to the k nearest, at full dimension.

Rows may be kept a second time as whole steps above each feature's minimum: one byte a value where
that loses nothing, as for pixels, otherwise two. That reads a quarter or half of what float32
would. Candidates whose estimates are too close to order are measured in float64.
"""

import math
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import clipped
from annbench.kernels.codecs.encoding import FLOAT_RANGE
from annbench.kernels.distances import COSINE, IP, true_distance, unit_factor
from annbench.kernels.search.heap import replace_farthest, sort_heap
from annbench.kernels.search.keys import (
    EMPTY,
    KEY_LANES,
    RUN,
    SHORT,
    insert,
    key_cost,
    key_row,
    make_key,
    select,
    sort,
)
from annbench.kernels.simd.compiling import inline, kernel, stage
from annbench.kernels.simd.memory import Array, aligned_zeros, frozen, prefetch_row, round_up
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import (
    WIDTH,
    float_total,
    item,
    load,
    minus,
    multiply_add,
    splat,
    to_floats,
)
from annbench.plugin.protocol import METRICS, TrainingSet

_FEWEST_FOR_BYTES, _FEWEST_FOR_PAIRS = 48, 129  # dimensions
_LOSSLESS = 1e-3  # steps
_LARGEST_ESTIMATE = 1e38  # beyond float32, distances tie and are ordered in float64
_AHEAD = 8  # candidates fetched before they are needed


class RefineStore(NamedTuple):
    metric: int
    vectors: Array  # or no rows, in a compact build
    low: Array  # (dimensions,) float64
    scale: float  # steps in a unit
    narrow: Array  # (rows, padded dimensions) uint8, or no rows
    wide: Array  # the same in uint16
    margin: float  # estimates closer than this many steps may be in the wrong order


def make_refine_store(train: TrainingSet, copy: bool | None, lossy: bool = False) -> RefineStore:
    """By default the rows are copied where that is quicker. A `lossy` copy is always in bytes."""
    vectors, metric = frozen(train.vectors), METRICS.index(train.metric)
    count, dimensions = vectors.shape
    width = -(-dimensions // WIDTH) * WIDTH
    no_bytes, no_pairs = np.empty((0, width), np.uint8), np.empty((0, width), np.uint16)
    plain = RefineStore(metric, vectors, np.zeros(dimensions), 1.0, no_bytes, no_pairs, 0.0)
    if not (dimensions >= _FEWEST_FOR_BYTES if copy is None else copy):
        return plain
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
    if lossy:
        return filled(trial._replace(narrow=aligned_zeros((count, width), np.uint8)))
    if not copy and dimensions < _FEWEST_FOR_PAIRS:
        return plain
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


@kernel
def refine_all(rows: RefineStore, queries: Array, candidates: Array, out: Array) -> None:
    refine(rows, queries, candidates, out)


@stage
def refine(rows: RefineStore, queries: Array, candidates: Array, out: Array) -> None:
    """Write to `out` the nearest of each query's row of `candidates`."""
    steps, distances = np.zeros(rows.wide.shape[1], np.float32), np.empty(out.shape[1])
    room = round_up(candidates.shape[1], KEY_LANES)
    keys = np.empty(room + RUN, np.int64)
    _refine(rows, queries, candidates, out, steps, keys[:room], keys[room:], distances)


@inline
def _refine(
    rows: RefineStore,
    queries: Array,
    candidates: Array,
    out: Array,
    steps: Array,
    ranked: Array,
    run: Array,
    distances: Array,
) -> None:
    length, last = candidates.shape[1], candidates.size - 1
    for position in range(min(_AHEAD, last)):
        _fetch(rows, item(candidates, position))
    for query in range(len(queries)):
        if len(rows.narrow) or len(rows.wide):
            _to_steps(rows, queries[query], steps)
        for rank in range(len(ranked)):
            ranked[rank] = EMPTY
        count = 0
        for position in range(query * length, (query + 1) * length):
            _fetch(rows, item(candidates, min(position + _AHEAD, last)))
            row = item(candidates, position)
            if row >= 0:
                if len(rows.narrow):
                    estimate = _estimate(rows.metric, rows.narrow, row, steps)
                elif len(rows.wide):
                    estimate = _estimate(rows.metric, rows.wide, row, steps)
                else:
                    distance = true_distance(rows.metric, rows.vectors[row], queries[query])
                    estimate = clipped(distance, _LARGEST_ESTIMATE)
                if length > SHORT:
                    ranked[count] = make_key(estimate, row)
                else:
                    insert(ranked, 0, len(ranked), make_key(estimate, row))
                count += 1
        if length > SHORT:
            count = _keep_contenders(rows, ranked[:count], out.shape[1])
            sort(ranked[:count], run)
        _order_ties(rows, queries[query], ranked[:count], distances, out[query])


@inline
def _keep_contenders(rows: RefineStore, keys: Array, k: int) -> int:
    """Move the k least to the front, and then those that may be nearer than the last of them."""
    count = min(k, len(keys))
    select(keys, count - 1)
    for at in range(k, len(keys)):
        keys[count] = key = keys[at]
        count += _within_margin(rows, keys[k - 1], key)
    return count


@inline
def _fetch(rows: RefineStore, row: int) -> None:
    if len(rows.narrow):
        prefetch_row(rows.narrow, max(row, 0))
    elif len(rows.wide):
        prefetch_row(rows.wide, max(row, 0))
    else:
        prefetch_row(rows.vectors, max(row, 0))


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
    lanes = splat(np.float32(0), WIDTH)
    if metric == IP:
        for axis in range(0, len(steps), WIDTH):
            point = to_floats(load(table, row * len(steps) + axis, WIDTH))
            lanes = multiply_add(lanes, point, load(steps, axis, WIDTH))
        return -float(float_total(lanes))
    for axis in range(0, len(steps), WIDTH):
        point = to_floats(load(table, row * len(steps) + axis, WIDTH))
        gap = minus(point, load(steps, axis, WIDTH))
        lanes = multiply_add(lanes, gap, gap)
    return math.sqrt(float_total(lanes))


@inline
def _order_ties(
    rows: RefineStore, query: Array, ranked: Array, distances: Array, out: Array
) -> None:
    """Write the first of `ranked` to `out`, ordering each run of near ties by true distance."""
    first = 0
    while first < len(out):
        if first >= len(ranked):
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
    low, high = key_cost(nearer), key_cost(farther)
    return bool(high - low <= rows.margin + 2e-6 * abs(low)) and len(rows.vectors) > 0
