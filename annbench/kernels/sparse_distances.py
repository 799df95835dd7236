"""True distances between sparse rows, in float64."""

import math
from typing import Any, NamedTuple

import numpy as np

from annbench.kernels.distances import COSINE, EUCLIDEAN, IP
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, frozen
from annbench.kernels.simd.threads import in_slices


class Compressed(NamedTuple):
    """The rows of a CSR matrix, or the columns of a CSC one. Places ascend within each."""

    starts: Array
    places: Array
    values: Array


def compressed(matrix: Any) -> Compressed:
    return Compressed(
        frozen(matrix.indptr, np.int64), frozen(matrix.indices, np.int32), frozen(matrix.data)
    )


def sparse_distances_to(vectors: Any, queries: Any, ids: Array, metric: int, threads: int) -> Array:
    rows, asked, out = compressed(vectors), compressed(queries), np.empty(ids.shape)
    in_slices(lambda s: _measure(metric, rows, asked, s.start, ids[s], out[s]), len(ids), threads)
    return out


@kernel
def _measure(
    metric: int, rows: Compressed, queries: Compressed, first: int, ids: Array, out: Array
) -> None:
    for at in range(len(ids)):
        for rank in range(ids.shape[1]):
            row = ids[at, rank]
            out[at, rank] = (
                sparse_distance(metric, rows, row, queries, first + at) if row >= 0 else np.inf
            )


@inline
def sparse_distance(
    metric: int, rows: Compressed, row: int, queries: Compressed, query: int
) -> float:
    """An empty row has cosine 0 with everything, and nothing in common with any set."""
    at, stop, own, own_stop = (
        rows.starts[row],
        rows.starts[row + 1],
        queries.starts[query],
        queries.starts[query + 1],
    )
    product = gaps = row_square = query_square = 0.0
    shared = either = 0
    while at < stop or own < own_stop:
        in_row = at < stop and (own == own_stop or rows.places[at] <= queries.places[own])
        in_query = own < own_stop and (at == stop or queries.places[own] <= rows.places[at])
        a = np.float64(rows.values[at]) if in_row else 0.0
        b = np.float64(queries.values[own]) if in_query else 0.0
        product, gaps = product + a * b, gaps + (a - b) * (a - b)
        row_square, query_square = row_square + a * a, query_square + b * b
        at, own, shared, either = (
            at + in_row,
            own + in_query,
            shared + (in_row & in_query),
            either + 1,
        )
    if metric == EUCLIDEAN:
        return math.sqrt(gaps)
    if metric == IP:
        return -product
    if metric == COSINE:
        return 1 - product / math.sqrt(row_square * query_square) if product else 1.0
    return 1 - shared / max(either, 1)
