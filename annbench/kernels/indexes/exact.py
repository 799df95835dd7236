"""Exact search on rows of any type: among all, under a filter, and between updates."""

from copy import copy
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from annbench._util.arrays import Ids, is_sparse
from annbench.kernels.distances import distances_to, nearest_among, nearest_of
from annbench.kernels.indexes.exact_dense import DenseSegment
from annbench.kernels.search.selectors import NO_MASK
from annbench.kernels.simd.memory import Array, frozen
from annbench.plugin.attributes import Attributes
from annbench.plugin.filters import Filter
from annbench.plugin.protocol import NARROW, MetricName

_SEGMENT_BYTES = 2**26
"""Narrow rows are indexed this much at a time, since building takes several times their memory."""
_FEW_QUERIES = 8
_FEW_ROWS = 0.125
"""Up to this share of the rows are quicker to scan than to search for in the index."""


class Segment(Protocol):
    def describe(self) -> dict[str, object]: ...

    def rebind(self, vectors: Any) -> None: ...

    def search(self, queries: Any, k: int, allowed: Array) -> Ids: ...

    def among(self, vectors: Any, rows: Ids, queries: Any, k: int) -> Ids: ...


class ExactIndex:
    """Gives the neighbours that float64 arithmetic gives."""

    def __init__(self, vectors: Any, metric: MetricName, threads: int = 1) -> None:
        count, kind = vectors.shape[0], _segment_type(vectors, metric)
        self._size = count
        if kind is DenseSegment and vectors.dtype.name in NARROW:
            self._size = -(-count // -(-vectors.nbytes // _SEGMENT_BYTES))
            kind = partial(DenseSegment, lean=vectors.itemsize == 1 and self._size < count)
        elif kind is DenseSegment:
            vectors = frozen(vectors)
        self._vectors, self._metric, self._threads, self._built = vectors, metric, threads, count
        self._segments: list[Segment] = [kind(part, metric, threads) for part in self._parts()]
        self._indexed = NO_MASK
        """After an update: which of the built rows are still in the segments."""
        self._added = np.empty(0, np.int32)

    def describe(self) -> dict[str, object]:
        return self._segments[0].describe()

    def search(self, queries: Any, k: int) -> Ids:
        return self._search(queries, k, self._indexed, self._added)

    def search_filtered(self, queries: Any, k: int, attributes: Attributes, filter: Filter) -> Ids:
        out = np.empty((queries.shape[0], k), np.int32)
        for members, rows in attributes.groups(filter, len(out)):
            out[members] = self.search_among(queries[members], k, rows)
        return out

    def search_among(self, queries: Any, k: int, rows: Ids) -> Ids:
        if len(rows) <= max(_FEW_ROWS * self._built, k):
            return self._scan(queries, k, rows)
        allowed = np.zeros(self._vectors.shape[0], bool)
        allowed[rows] = True
        added = self._added[allowed[self._added]]
        allowed[added] = False
        return self._search(queries, k, allowed[: self._built], added)

    def updated(self, vectors: Any, rows: Ids, inserted: bool) -> Self | None:
        """A copy that scans added rows beside the index. None if a fresh build is due."""
        indexed = self._indexed.copy() if len(self._indexed) else np.ones(self._built, bool)
        indexed[rows[rows < self._built]] = False
        added = (np.union1d if inserted else np.setdiff1d)(self._added, rows).astype(np.int32)
        if len(added) > _FEW_ROWS * self._built or indexed.mean() < 0.7:
            return None
        changed = copy(self)
        changed._vectors = vectors
        changed._indexed = indexed
        changed._added = added
        changed._segments = [copy(segment) for segment in self._segments]
        for segment, part in zip(changed._segments, changed._parts(), strict=True):
            segment.rebind(part)
        return changed

    def _parts(self) -> list[Any]:
        if self._size == self._vectors.shape[0]:
            return [self._vectors]
        starts = range(0, self._built, self._size)
        return [self._vectors[at : min(at + self._size, self._built)] for at in starts]

    def _search(self, queries: Any, k: int, allowed: Array, added: Ids) -> Ids:
        if len(self._segments) == 1 and not len(added):
            return self._segments[0].search(queries, k, allowed)
        parts = [self._scan(queries, k, added)] if len(added) else []
        for number, segment in enumerate(self._segments):
            start = number * self._size
            found = segment.search(queries, k, allowed[start : start + self._size])
            parts.append(np.where(found < 0, found, found + start))
        ids = np.hstack(parts)
        return nearest_of(
            ids, distances_to(self._vectors, queries, ids, self._metric, self._threads), k
        )

    def _scan(self, queries: Any, k: int, rows: Ids) -> Ids:
        if len(rows) > k and queries.shape[0] >= _FEW_QUERIES:
            return self._segments[0].among(self._vectors, rows, queries, k)
        return nearest_among(self._vectors, rows, queries, k, self._metric)


def _segment_type(vectors: Any, metric: MetricName) -> Any:
    if is_sparse(vectors):
        from annbench.kernels.indexes.exact_sparse import SparseSegment

        return SparseSegment
    if metric == "hamming":
        from annbench.kernels.indexes.exact_bits import BitsSegment

        return BitsSegment
    if metric == "jaccard":
        from annbench.kernels.indexes.exact_tanimoto import TanimotoSegment

        return TanimotoSegment
    return DenseSegment
