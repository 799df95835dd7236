"""From a candidate list to the k nearest, at full dimension.

Candidates whose estimates are too close to order are measured in float64.
"""

import math

import numpy as np

from annbench.kernels.codecs.codec import clipped
from annbench.kernels.codecs.encoding import FLOAT_RANGE
from annbench.kernels.distances import (
    COSINE,
    EUCLIDEAN,
    IP,
    UINT8,
    fetch,
    row_count,
    row_distance,
    unit_factor,
)
from annbench.kernels.search.candidates import Candidates, candidate_rows, write_cheapest
from annbench.kernels.search.heap import replace_farthest, sort_heap
from annbench.kernels.search.keys import (
    KEY_LANES,
    RUN,
    keep_below,
    key_cost,
    key_row,
    limit_for,
    make_key,
    sort,
)
from annbench.kernels.search.refine_store import RefineStore
from annbench.kernels.simd.compiling import inline, kernel, routine, stage
from annbench.kernels.simd.memory import Array, prefetch_row
from annbench.kernels.simd.scratch import Scratch, empty, on_stack, zeroed
from annbench.kernels.simd.vector import (
    WIDTH,
    add,
    float_total,
    item,
    load,
    minus,
    multiply_add,
    splat,
    squared_gaps,
    to_floats,
    total,
)

_LARGEST_ESTIMATE = 1e38  # beyond float32, distances tie and are ordered in float64
_AHEAD = 8  # candidates fetched before they are needed
_PAIRS, _MOST_WHOLES = WIDTH // 2, 2**13  # so many squares of 510 fit an int32
_EXACT_ROOTS = 2048  # below this, float32 tells apart the roots of any two whole numbers
_PRECISE = 2**13
"""An estimate of this many times the store's margin is right to about five digits."""


@kernel
def refine_all(rows: RefineStore, queries: Array, candidates: Array, out: Array) -> None:
    scratch = on_stack()
    refine(scratch, rows, queries, candidates, out, empty(scratch, (0, 0), np.float64))


@stage
def finish(
    scratch: Scratch,
    rows: RefineStore,
    queries: Array,
    lists: Candidates,
    out: Array,
    distances: Array,
) -> None:
    """From lists to the answer. With no rows to refine them by, their costs give the order."""
    if row_count(rows.stored) + len(rows.narrow) + len(rows.wide) == 0:
        write_cheapest(scratch, lists, out, distances)
    else:
        refine(scratch, rows, queries, candidate_rows(scratch, lists, lists.length), out, distances)


@routine
def refine(
    scratch: Scratch,
    rows: RefineStore,
    queries: Array,
    candidates: Array,
    out: Array,
    distances: Array,
) -> None:
    """Write each query's nearest `candidates` to `out`, and to `distances` if it has rows."""
    steps, tied = (
        zeroed(scratch, rows.wide.shape[1], np.float32),
        empty(scratch, out.shape[1], np.float64),
    )
    room = candidates.shape[1] + KEY_LANES
    keys = empty(scratch, room + RUN, np.int64)
    wholes = empty(scratch, len(steps), np.int16)
    _refine(
        rows, queries, candidates, out, distances, steps, wholes, keys[:room], keys[room:], tied
    )


@inline
def _refine(
    rows: RefineStore,
    queries: Array,
    candidates: Array,
    out: Array,
    distances: Array,
    steps: Array,
    wholes: Array,
    ranked: Array,
    run: Array,
    tied: Array,
) -> None:
    length, last = candidates.shape[1], candidates.size - 1
    octets = rows.stored.octets
    as_stored = (
        rows.stored.narrow == UINT8 and octets.shape[1] == len(steps) and rows.metric != COSINE
    )
    narrow = octets if as_stored and not len(rows.narrow) else rows.narrow
    copied = len(narrow) or len(rows.wide)
    for position in range(min(_AHEAD, last)):
        _fetch(rows, item(candidates, position))
    for query in range(len(queries)):
        if copied:
            _to_steps(rows, queries[query], steps)
        count, whole = 0, len(narrow) > 0 and _to_wholes(rows, steps, wholes)
        for position in range(query * length, (query + 1) * length):
            _fetch(rows, item(candidates, min(position + _AHEAD, last)))
            row = item(candidates, position)
            if row >= 0:
                if whole:
                    estimate = _estimate_in_wholes(narrow, row, wholes)
                elif len(narrow):
                    estimate = _estimate(rows.metric, narrow, row, steps)
                elif len(rows.wide):
                    estimate = _estimate(rows.metric, rows.wide, row, steps)
                else:
                    distance = row_distance(rows.metric, rows.stored, row, queries[query])
                    estimate = clipped(distance, _LARGEST_ESTIMATE)
                ranked[np.uint64(count)], count = make_key(estimate, row), count + 1
        if count > out.shape[1] + 4 * KEY_LANES:
            count = _keep_contenders(rows, ranked, count, out.shape[1])
        sort(ranked[:count], run)
        exact = whole and rows.margin == 0 and key_cost(ranked[max(count - 1, 0)]) < _EXACT_ROOTS
        _order_ties(rows, queries[query], ranked[:count], bool(exact), tied, out[query])
        if len(distances):
            _write_distances(rows, copied > 0, queries[query], ranked, out[query], distances[query])


@inline
def _write_distances(
    rows: RefineStore, copied: bool, query: Array, ranked: Array, ids: Array, out: Array
) -> None:
    """From the estimates where those are precise, which spares reading the rows."""
    for rank in range(len(ids)):
        row = ids[rank]
        out[rank] = np.inf
        if row >= 0:
            value = np.float64(key_cost(ranked[rank]))
            usable = key_row(ranked[rank]) == row and 1e-30 < abs(value) < FLOAT_RANGE
            if copied:
                usable &= rows.metric != IP and value > _PRECISE * rows.margin
                value = (value / rows.scale) ** 2 / (2 if rows.metric == COSINE else 1)
            if not usable:
                value = np.float64(row_distance(rows.metric, rows.stored, row, query))
            out[rank] = math.sqrt(value) if rows.metric == EUCLIDEAN else value


@inline
def _keep_contenders(rows: RefineStore, keys: Array, count: int, k: int) -> int:
    """The k least, and all that may be nearer than the last of those."""
    cost = key_cost(limit_for(keys[:count], k, k + KEY_LANES))
    return keep_below(keys, count, make_key(cost + rows.margin + 3e-6 * abs(cost), 2**32 - 1))


@inline
def _fetch(rows: RefineStore, row: int) -> None:
    if len(rows.narrow):
        prefetch_row(rows.narrow, max(row, 0))
    elif len(rows.wide):
        prefetch_row(rows.wide, max(row, 0))
    else:
        fetch(rows.stored, max(row, 0))


@inline
def _to_steps(rows: RefineStore, query: Array, steps: Array) -> None:
    factor = unit_factor(query) if rows.metric in (COSINE, IP) else 1.0
    scale, pull = (1.0, 0.0) if rows.metric == IP else (rows.scale, 1.0)
    for axis in range(len(query)):
        value = (query[axis] * factor - pull * rows.low[axis]) * scale
        steps[axis] = clipped(value, FLOAT_RANGE)


@inline
def _to_wholes(rows: RefineStore, steps: Array, wholes: Array) -> bool:
    """Whether the query is of bytes too, as the rows are. Integers take a third of the time."""
    misfits, tolerance = np.int32(0), np.float32(min(rows.margin / 4, 1e-3))
    for axis in range(len(steps)):
        rounded = np.rint(clipped(steps[axis], np.float32(255)))
        misfits = np.int32(misfits + (abs(steps[axis] - rounded) > tolerance))
        wholes[axis] = np.int16(rounded)
    return misfits == 0 and rows.metric != IP and len(steps) <= _MOST_WHOLES


@inline
def _estimate_in_wholes(table: Array, row: int, wholes: Array) -> float:
    lanes = splat(np.int32(0), _PAIRS)
    for axis in range(0, len(wholes), WIDTH):
        point = load(table, row * len(wholes) + axis, WIDTH)
        lanes = add(lanes, squared_gaps(point, load(wholes, axis, WIDTH)))
    return math.sqrt(np.float32(total(lanes)))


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
    rows: RefineStore, query: Array, ranked: Array, exact: bool, distances: Array, out: Array
) -> None:
    """Write the first of `ranked` to `out`. Unless `exact`, near ties go by true distance."""
    first = 0
    while first < len(out):
        if first >= len(ranked):
            out[first] = -1
            first += 1
            continue
        stop = first + 1
        while (
            not exact
            and stop < len(ranked)
            and _within_margin(rows, ranked[min(stop, len(out)) - 1], ranked[stop])
        ):
            stop += 1
        out[first] = key_row(ranked[first])
        if stop - first > 1:
            ids, size = out[first:], min(stop, len(out)) - first
            for rank in range(size):
                distances[rank] = np.inf
            for rank in range(first, stop):
                row = key_row(ranked[rank])
                distance = row_distance(rows.metric, rows.stored, row, query)
                if distance < distances[0]:
                    replace_farthest(distances, ids, size, distance, row)
            sort_heap(distances, ids, size)
        first = stop


@inline
def _within_margin(rows: RefineStore, nearer: int, farther: int) -> bool:
    low, high = key_cost(nearer), key_cost(farther)
    return bool(high - low <= rows.margin + 2e-6 * abs(low)) and row_count(rows.stored) > 0
