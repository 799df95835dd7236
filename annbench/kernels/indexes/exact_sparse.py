"""Exact search among sparse rows, through an inverted index.

A query's products with all rows are summed in float32, column by column. What these rough costs
cannot rule out is measured in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from annbench._util.arrays import Ids
from annbench.errors import InputError
from annbench.kernels.codecs.bounds import EPSILON32
from annbench.kernels.distances import COSINE, EUCLIDEAN, IP, JACCARD
from annbench.kernels.search.heap import new_heaps, replace_farthest, sort_heap
from annbench.kernels.search.selectors import NO_MASK, Mask
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, aligned_zeros
from annbench.kernels.simd.scratch import on_stack
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import (
    WIDTH,
    below,
    first_lane,
    item,
    load,
    multiply_add,
    splat,
    store,
)
from annbench.kernels.sparse_distances import Compressed, compressed, sparse_distance
from annbench.plugin.protocol import METRICS

_CHUNK = 8192
"""Rows whose sums stay in the first-level cache."""
_COMMON = 8
"""A column that one row in so many has is stored whole, and added by SIMD."""
_TINY = 1e-36


class Inverted(NamedTuple):
    metric: int
    rows: Compressed
    columns: Compressed  # scaled; the common ones are empty
    common: Array  # (common columns, padded rows) float32
    common_places: Array  # for each column, its row in `common`, or -1
    sizes: Array  # padded with inf: each row's scaled squared length, or its number of members
    lengths: Array  # padded with 0
    scale: float


class SparseSegment:
    def __init__(self, vectors: Any, metric: str, threads: int) -> None:
        (count, self._dimensions), self._threads = vectors.shape, threads
        code, members = METRICS.index(metric), np.diff(vectors.indptr)
        owners = np.arange(count).repeat(members)
        values = np.ones(vectors.nnz) if code == JACCARD else vectors.data.astype(np.float64)
        if code == COSINE:
            values /= np.sqrt(np.bincount(owners, values**2))[owners]
        values *= (scale := 1 / (abs(values).max(initial=0) or 1))
        sizes, lengths = (
            np.full(count + -count % WIDTH, np.inf, np.float32),
            np.zeros(count + -count % WIDTH, np.float32),
        )
        sizes[:count] = squares = np.bincount(owners, values**2, count)
        lengths[:count] = np.sqrt(squares)
        is_common = _COMMON * np.bincount(vectors.indices, minlength=self._dimensions) > count
        places = np.where(is_common, is_common.cumsum() - 1, -1).astype(np.int32)
        common, whole = (
            aligned_zeros((int(is_common.sum()), len(sizes)), np.float32),
            is_common[vectors.indices],
        )
        common[places[vectors.indices[whole]], owners[whole]] = values[whole]
        rare = values[~whole].astype(np.float32), (owners[~whole], vectors.indices[~whole])
        columns = compressed(type(vectors)(rare, shape=vectors.shape).tocsc())
        self._index = Inverted(
            code, compressed(vectors), columns, common, places, sizes, lengths, float(scale)
        )

    def describe(self) -> dict[str, object]:
        return {"codec": "inverted index", "common_columns": len(self._index.common)}

    def rebind(self, vectors: Any) -> None:
        self._index = self._index._replace(rows=compressed(vectors))

    def search(self, queries: Any, k: int, allowed: Array) -> Ids:
        if k < 1 or queries.shape[1] != self._dimensions:
            raise InputError(f"expected k of 1 or more and queries of {self._dimensions} columns")
        asked, out = compressed(queries), np.empty((queries.shape[0], k), np.int32)
        in_slices(
            lambda s: _search(self._index, asked, s.start, allowed, out[s]), len(out), self._threads
        )
        return out

    def among(self, vectors: Any, rows: Ids, queries: Any, k: int) -> Ids:
        own = SparseSegment(vectors[rows], METRICS[self._index.metric], self._threads)
        return np.append(rows, np.int32(-1))[own.search(queries, k, NO_MASK)]


@kernel
def _search(index: Inverted, queries: Compressed, first: int, allowed: Array, out: Array) -> None:
    distances, sums = new_heaps(on_stack(), out).distances, np.zeros(_CHUNK, np.float32)
    for at in range(len(out)):
        start, stop = queries.starts[first + at], queries.starts[first + at + 1]
        cursors, weights = np.empty(stop - start, np.int64), np.empty(stop - start, np.float32)
        _search_one(
            index,
            queries,
            first + at,
            Mask(allowed),
            sums,
            cursors,
            weights,
            distances[at],
            out[at],
        )
        sort_heap(distances[at], out[at], out.shape[1])


@inline
def _search_one(
    index: Inverted,
    queries: Compressed,
    query: int,
    mask: Mask,
    sums: Array,
    cursors: Array,
    weights: Array,
    distances: Array,
    ids: Array,
) -> None:
    """The query is scaled to length 1, unless it is a set."""
    start, metric, length = queries.starts[query], index.metric, 0.0
    terms = queries.places[start : queries.starts[query + 1]]
    for term in range(len(terms)):
        length += np.float64(queries.values[start + term]) ** 2
    length = math.sqrt(length)
    for term in range(len(terms)):
        cursors[term] = index.columns.starts[terms[term]]
        weights[term] = 1.0 if metric == JACCARD else queries.values[start + term] / length
    line = _line(index, np.inf, length, len(terms))
    for first in range(0, len(index.sizes), _CHUNK):
        size = min(_CHUNK, len(index.sizes) - first)
        _add_columns(index, terms, weights, cursors, first, size, sums)
        for offset in range(0, size, WIDTH):
            products = load(sums, offset, WIDTH)
            store(sums, offset, splat(np.float32(0), WIDTH))
            if metric in (IP, EUCLIDEAN):
                products = multiply_add(
                    products, load(index.lengths, first + offset, WIDTH), splat(line[2], WIDTH)
                )
            needed = splat(line[0], WIDTH)
            if metric in (EUCLIDEAN, JACCARD):
                needed = multiply_add(
                    needed, load(index.sizes, first + offset, WIDTH), splat(line[1], WIDTH)
                )
            passing = below(needed, products)
            while passing:
                row, passing = first + offset + first_lane(passing), passing & (passing - 1)
                if index.sizes[row] < np.inf and mask.admits(query, row):
                    distance = sparse_distance(metric, index.rows, row, queries, query)
                    if distance < distances[0]:
                        replace_farthest(distances, ids, len(ids), distance, row)
                        line = _line(index, distances[0], length, len(terms))


@inline
def _add_columns(
    index: Inverted,
    terms: Array,
    weights: Array,
    cursors: Array,
    first: int,
    size: int,
    sums: Array,
) -> None:
    columns, width = index.columns, index.common.shape[1]
    for term in range(len(terms)):
        weight, place = weights[term], index.common_places[terms[term]]
        for offset in range(0, size * (place >= 0), WIDTH):
            column = load(index.common, place * width + first + offset, WIDTH)
            store(
                sums, offset, multiply_add(load(sums, offset, WIDTH), column, splat(weight, WIDTH))
            )
        at, stop = cursors[term], columns.starts[terms[term] + 1]
        while at < stop and item(columns.places, at) < first + size:
            sums[np.uint64(item(columns.places, at) - first)] += weight * item(columns.values, at)
            at += 1
        cursors[term] = at


@inline
def _line(index: Inverted, distance: float, length: float, terms: int) -> tuple[np.float32, ...]:
    """a, b, c: a row within `distance` has `sum + c * its length > a + b * its size`."""
    error = (terms + 8) * EPSILON32
    a, b, c = -np.inf, 0.0, error
    if distance == np.inf:
        pass
    elif index.metric == JACCARD:  # the share s of the union is shared if sum > s (sizes) / (1 + s)
        b = (1 - distance) / (2 - distance) * (1 - error)
        a = b * terms
    elif index.metric == COSINE:
        a = (1 - distance - error) * index.scale if terms else np.inf
    elif index.metric == IP:
        a = -distance * index.scale / length if terms else 1e38
        a -= error * abs(a) + _TINY
    else:
        own = max(length * index.scale, 1e-18)
        a = (
            own * own * (1 - error) * (terms > 0) - (distance * index.scale) ** 2 * (1 + error)
        ) / (2 * own) - 1e-18
        b = (1 - error) / (2 * own)
    return np.float32(min(a, 1e38)), np.float32(b), np.float32(c)
