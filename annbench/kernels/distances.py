"""True distances, in float64, to rows as they are stored."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids, is_sparse
from annbench.kernels.simd.compiling import inline, kernel, step
from annbench.kernels.simd.memory import Array, frozen, prefetch_row
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import as_double
from annbench.plugin.protocol import METRICS, NARROW, MetricName

EUCLIDEAN, COSINE, IP, MANHATTAN, HAMMING, JACCARD = range(len(METRICS))
_FLOAT16, UINT8, _INT8 = range(len(NARROW))
_FETCHED_VALUES = 2**22


class StoredRows(NamedTuple):
    """The type is a field, so that one compiled kernel serves all."""

    floats: Array  # or no rows
    octets: Array  # the bytes of narrow rows, or no rows
    narrow: int  # the place of their type in NARROW


def stored_rows(vectors: Array) -> StoredRows:
    if vectors.dtype.name not in NARROW:
        return StoredRows(frozen(vectors), frozen(np.empty((0, 0)), np.uint8), 0)
    octets = frozen(np.ascontiguousarray(vectors).view(np.uint8), np.uint8)
    narrow = NARROW.index(vectors.dtype.name)
    return StoredRows(frozen(np.empty((0, vectors.shape[1]))), octets, narrow)


def as_array(rows: StoredRows) -> Array:
    return rows.octets.view(NARROW[rows.narrow]) if len(rows.octets) else rows.floats


def distances_to(
    vectors: Any, queries: Any, ids: Ids, metric: MetricName, threads: int = 1
) -> NDArray[np.float64]:
    """Each query's distance to its `ids`, and inf for -1. Under ip, that is minus the product.

    Of `vectors` that stay in a file, only those rows are read.
    """
    ids, code = np.array(ids, np.int64, order="C"), METRICS.index(metric)
    if len(ids) != queries.shape[0] or vectors.shape[1] != queries.shape[1]:
        raise ValueError("the vectors, queries and ids do not match in shape")
    if ids.max(initial=-1) >= vectors.shape[0]:
        raise ValueError("an id lies past the last vector")
    if is_sparse(vectors):
        from annbench.kernels.sparse_distances import sparse_distances_to

        return sparse_distances_to(vectors, queries, ids, code, threads)
    out = np.empty(ids.shape)
    if isinstance(vectors, np.ndarray) and code not in (HAMMING, JACCARD):
        rows, queries = stored_rows(vectors), frozen(queries)
        in_slices(lambda s: _measure(code, rows, queries[s], ids[s], out[s]), len(ids), threads)
        return out

    def fetched(part: slice) -> None:
        own = ids[part]
        rows, places = vectors[np.maximum(own, 0).ravel()], np.arange(own.size).reshape(own.shape)
        if code == HAMMING:
            out[part] = np.bitwise_count(rows[places] ^ queries[part, None]).sum(axis=2)
        elif code == JACCARD:
            shared = np.bitwise_count(rows[places] & queries[part, None]).sum(axis=2)
            either = np.bitwise_count(rows[places] | queries[part, None]).sum(axis=2)
            out[part] = 1 - shared / np.maximum(either, 1)
        else:
            out[part] = distances_to(rows, queries[part], places, metric)

    if ids.size:
        in_slices(fetched, len(ids), 1, 1 + _FETCHED_VALUES // (ids.shape[1] * vectors.shape[1]))
    out[ids < 0] = np.inf
    return out


def nearest_among(vectors: Any, rows: Ids, queries: Any, k: int, metric: MetricName) -> Ids:
    """By measuring each of `rows` for each query."""
    ids = np.concatenate([rows, np.full(max(k - len(rows), 0), -1)], dtype=np.int32)[None]
    out = np.empty((queries.shape[0], k), np.int32)
    for at in range(len(out)):
        out[at] = nearest_of(ids, distances_to(vectors, queries[at : at + 1], ids, metric), k)
    return out


def nearest_of(ids: Ids, distances: Array, k: int) -> Ids:
    """Each row's k nearest, in order."""
    if distances.shape[1] > 8 * k:
        places = distances.argpartition(k - 1, axis=1)[:, :k]
        ids, distances = (np.take_along_axis(each, places, axis=1) for each in (ids, distances))
    return np.take_along_axis(ids, np.lexsort((ids, distances))[:, :k], axis=1)


@kernel
def _measure(metric: int, rows: StoredRows, queries: Array, ids: Array, out: Array) -> None:
    for query in range(len(ids)):
        for rank in range(ids.shape[1]):
            if rank + 1 < ids.shape[1]:
                fetch(rows, max(ids[query, rank + 1], 0))
            row = ids[query, rank]
            value = row_distance(metric, rows, row, queries[query]) if row >= 0 else np.inf
            out[query, rank] = math.sqrt(value) if metric == EUCLIDEAN else value


@inline
def row_count(rows: StoredRows) -> int:
    return len(rows.floats) + len(rows.octets)


@inline
def fetch(rows: StoredRows, row: int) -> None:
    if len(rows.octets):
        prefetch_row(rows.octets, row)
    else:
        prefetch_row(rows.floats, row)


@inline
def row_distance(metric: int, rows: StoredRows, row: int, query: Array) -> float:
    if len(rows.octets):
        return _narrow_distance(metric, rows.narrow, rows.octets[row], query)
    return true_distance(metric, rows.floats[row], query)


@step
def _narrow_distance(metric: int, narrow: int, octets: Array, query: Array) -> float:
    if narrow == UINT8:
        return true_distance(metric, octets, query)
    if narrow == _INT8:
        return true_distance(metric, octets.view(np.int8), query)
    return true_distance(metric, octets.view(np.uint16), query)


@step
def true_distance(metric: int, point: Array, query: Array) -> float:
    """As `distances_to`, but L2 stays squared. A zero vector has cosine 0 with everything."""
    total = 0.0
    if metric in (EUCLIDEAN, MANHATTAN):
        for axis in range(len(point)):
            gap = as_double(point[axis]) - np.float64(query[axis])
            total += gap * gap if metric == EUCLIDEAN else abs(gap)
        return total
    point_square = query_square = 0.0
    for axis in range(len(point)):
        a, b = as_double(point[axis]), np.float64(query[axis])
        total += a * b
        point_square += a * a
        query_square += b * b
    if metric == IP:
        return -total
    lengths = math.sqrt(point_square * query_square)
    return 1.0 - total / lengths if lengths > 0 else 1.0


@inline
def unit_factor(vector: Array) -> float:
    """What to multiply by for length 1; a zero vector stays as it is."""
    square = 0.0
    for axis in range(len(vector)):
        square += np.float64(vector[axis]) * np.float64(vector[axis])
    return 1.0 / math.sqrt(square) if square > 0 else 1.0
