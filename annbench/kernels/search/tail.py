"""Bringing an algorithm's answer up to date with the writes that wait in the index's tail."""

import math

import numpy as np

from annbench.kernels.distances import COSINE, EUCLIDEAN, IP, MANHATTAN, true_distance
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array

_BLOCK_VALUES = 4096
"""So much of the tail stays in the first-level cache while all queries pass over it."""
_FLOAT32_STEP = 2.0**-23
_LEAST_SQUARE = 1e-30
_MOST_SUM = 1e37
"""Beyond these two, a sum in float32 may have underflowed or overflowed."""


@kernel
def drop_removed(found: Array, removed_by: Array, writes: int, out: Array, are_short: Array) -> int:
    """Write each query's first rows that none of the first `writes` removed to `out`, then -1.

    A query is short if it has too few, though its last place was filled. Gives how many are; or
    -1 if a row is out of range. `removed_by` has one place more than there are rows.
    """
    short_count = 0
    for query in range(len(found)):
        kept = 0
        for row in found[query]:
            if not -1 <= row < len(removed_by) - 1:
                return -1
            if kept < out.shape[1] and row >= 0 and not 0 < removed_by[row] <= writes:
                out[query, kept] = row
                kept += 1
        are_short[query] = kept < out.shape[1] and found[query, -1] >= 0
        short_count += are_short[query]
        for rank in range(kept, out.shape[1]):
            out[query, rank] = -1
    return short_count


@kernel
def merge_tail(
    metric: int,
    queries: Array,
    found: Array,
    found_vectors: Array,
    tail: Array,
    first_row: int,
    removed_by: Array,
    writes: int,
    allowed: Array,
) -> Array:
    """Change `found`, (queries, k), to the nearest among it and the tail. Gives their distances.

    `found_vectors` has a row for each of `found`. The tail's rows count from `first_row`. One is
    left out if one of the first `writes` removed it, or if `allowed` says so. That is
    (queries, tail), or (1, tail) for all queries, or (1, 0) for no filter.
    """
    k = found.shape[1]
    distances = np.full(found.shape, np.inf)
    for query in range(len(queries)):
        for rank in range(k):
            row = found[query, rank]
            found[query, rank] = -1
            if row >= 0:
                distance = true_distance(metric, found_vectors[query * k + rank], queries[query])
                _insert(found[query, : rank + 1], distances[query, : rank + 1], row, distance)
    block = max(1, _BLOCK_VALUES // queries.shape[1])
    for start in range(0, len(tail), block):
        for query in range(len(queries)):
            _scan(
                metric,
                queries[query],
                tail[: start + block],
                start,
                first_row,
                removed_by,
                writes,
                allowed[min(query, len(allowed) - 1)],
                found[query],
                distances[query],
            )
    if metric == EUCLIDEAN:
        for query in range(len(queries)):
            for rank in range(k):
                distances[query, rank] = math.sqrt(distances[query, rank])
    return distances


@inline
def _scan(
    metric: int,
    query: Array,
    tail: Array,
    start: int,
    first_row: int,
    removed_by: Array,
    writes: int,
    allowed: Array,
    rows: Array,
    distances: Array,
) -> None:
    query_square = _product(query, query) if metric in (COSINE, IP) else 0.0
    for row in range(start, len(tail)):
        if 0 < removed_by[row] <= writes or (len(allowed) and not allowed[row]):
            continue
        if _lower_bound(metric, tail[row], query, query_square) < distances[-1]:
            distance = true_distance(metric, tail[row], query)
            if distance < distances[-1]:
                _insert(rows, distances, first_row + row, distance)


@inline
def _lower_bound(metric: int, point: Array, query: Array, query_square: float) -> float:
    """From float32 sums, which are several times quicker than the true distance."""
    error = 2 * (len(point) + 8) * _FLOAT32_STEP
    total = np.float32(0)
    if metric == EUCLIDEAN:
        for axis in range(len(point)):
            total += (point[axis] - query[axis]) * (point[axis] - query[axis])
    elif metric == MANHATTAN:
        for axis in range(len(point)):
            total += abs(point[axis] - query[axis])
    if metric in (EUCLIDEAN, MANHATTAN):
        return float(total) * (1 - error) if _LEAST_SQUARE < total < _MOST_SUM else -np.inf
    point_square = np.float32(0)
    for axis in range(len(point)):
        total += point[axis] * query[axis]
        point_square += point[axis] * point[axis]
    if not (_LEAST_SQUARE < point_square < _MOST_SUM and _LEAST_SQUARE < query_square < _MOST_SUM):
        return -np.inf
    lengths = math.sqrt(np.float64(point_square) * query_square)
    return (
        -float(total) - error * lengths if metric == IP else 1 - float(total) / lengths - 2 * error
    )


@inline
def _product(first: Array, second: Array) -> float:
    total = np.float32(0)
    for axis in range(len(first)):
        total += first[axis] * second[axis]
    return np.float64(total)


@inline
def _insert(rows: Array, distances: Array, row: int, distance: float) -> None:
    """Into lists that ascend. Their last entry drops out."""
    place = len(rows) - 1
    while place and distances[place - 1] > distance:
        rows[place] = rows[place - 1]
        distances[place] = distances[place - 1]
        place -= 1
    rows[place] = row
    distances[place] = distance
