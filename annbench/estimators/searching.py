"""Searching a fitted index as scikit-learn's estimators answer: by count, or within a radius."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from annbench._util.arrays import BLOCK_VALUES, Ids, is_sparse
from annbench.datasets import metric_named
from annbench.estimators.spaces import Floats, Rows, Space
from annbench.index import Index
from annbench.kernels import ExactIndex, distances_to
from annbench.plugin.grids import check_query_params
from annbench.plugin.protocol import Params

_IDS_AT_ONCE = 2**22
_FIRST_COUNT = 32
"""A search within a radius asks for so many neighbours, and then for four times as many."""
_FLOAT32_ERROR = float(np.finfo(np.float32).eps)
_FLOAT64_SLACK = 1e-12


class Neighbors(NamedTuple):
    distances: Any
    ids: Any


class Queries(NamedTuple):
    searched: Rows
    """Comparable with the index's vectors, which may have been centred."""
    given: Rows | None
    without_direction: NDArray[np.bool_]
    are_training_rows: bool

    def some(self, numbers: Ids) -> Queries:
        given = None if self.given is None else self.given[numbers]
        blank = self.without_direction[numbers]
        return Queries(self.searched[numbers], given, blank, self.are_training_rows)


@dataclass(frozen=True)
class Searching:
    index: Index
    space: Space
    given_rows: Rows | None
    """The training rows before float32 rounded them, if they were kept."""
    params: Params

    def queries(self, given: Rows | None) -> Queries:
        """None stands for the training rows."""
        train = self.index.train
        if given is None:
            searched = metric_named(train.metric).as_queries(train.vectors)
            return Queries(searched, self.given_rows, self._without_direction(searched), True)
        transformed = self.space.transform(given)
        blank = self._without_direction(transformed)
        if blank.any() and not is_sparse(train.vectors):
            # Any rows are the nearest to such a query, so any vector may stand in for it.
            dense = transformed.toarray() if is_sparse(transformed) else transformed
            transformed = np.where(blank[:, None], 1, dense)
        return Queries(self.index.as_queries(transformed), given, blank, False)

    def nearest(self, queries: Queries, count: int, remeasure: bool) -> Neighbors:
        """Each (queries, count), nearest first. A training row is not its own neighbour."""
        wanted = count + queries.are_training_rows
        if self.space.accepts_rounding:
            distances, ids = self._surely_nearest(queries, wanted)
        else:
            found = self._search(queries, wanted)
            distances, ids = self._in_order(
                queries, found, remeasure and self._was_rounded(queries)
            )
        if not queries.are_training_rows:
            return Neighbors(distances, ids)
        itself = ids == np.arange(len(ids))[:, None]
        itself[:, -1] |= ~itself.any(axis=1)  # duplicates of a row may have crowded it out
        return Neighbors(distances[~itself].reshape(-1, count), ids[~itself].reshape(-1, count))

    def _in_order(self, queries: Queries, found: Neighbors, remeasure: bool) -> Neighbors:
        """With the space's distances in place of the index's."""
        ids = found.ids
        distances = self.space.reported(found.distances)
        if remeasure:
            askers = np.arange(len(ids)).repeat(ids.shape[1])
            pairs = self._by_pairs(self.space.between, queries, askers, ids.ravel())
            distances = pairs.reshape(ids.shape)
        if self.index.algorithm.learns_metric:
            return Neighbors(distances, ids)
        order = np.lexsort((ids, distances))  # as a run orders them for its vote
        return Neighbors(np.take_along_axis(distances, order, 1), np.take_along_axis(ids, order, 1))

    def _surely_nearest(self, every: Queries, count: int) -> Neighbors:
        """Ask for more, until no row that rounding has pushed back can be among the nearest."""
        waiting = np.arange(every.searched.shape[0])
        shape = len(waiting), count
        answer = Neighbors(np.empty(shape), np.empty(shape, np.intp))
        fetched = count + 1
        while len(waiting):
            fetched = min(fetched, len(self.index))
            doubtful = []
            for part in _in_parts(waiting, fetched):
                queries = every.some(part)
                found = self._search(queries, fetched)
                distances, ids = self._in_order(queries, found, self.given_rows is not None)
                answer.distances[part] = distances[:, :count]
                answer.ids[part] = ids[:, :count]
                least_unseen = self._least(queries, found.distances).max(axis=1, initial=0)
                doubtful.append(part[self.space.reported(least_unseen) < distances[:, count - 1]])
            waiting = np.concatenate(doubtful) if fetched < len(self.index) else waiting[:0]
            fetched *= 4
        return answer

    def within(self, queries: Queries, radius: float) -> Neighbors:
        """An array of each for every query, nearest first."""
        waiting = np.arange(queries.searched.shape[0])
        answer = Neighbors(np.empty(len(waiting), object), np.empty(len(waiting), object))
        count = _FIRST_COUNT
        while len(waiting):
            count = min(count, len(self.index))
            parts = _in_parts(waiting, count)
            unanswered = [self._fill(answer, queries, part, count, radius) for part in parts]
            waiting = np.concatenate(unanswered)
            count *= 4
        return answer

    def _fill(self, answer: Neighbors, every: Queries, part: Ids, count: int, radius: float) -> Ids:
        """Answer those of the queries `part` that `count` neighbours serve. Gives the others."""
        queries = every.some(part)
        found = self._search(queries, count)
        least = self._least(queries, found.distances)
        if metric_named(self.space.metric).is_distance:
            least = np.maximum(least, 0)
        in_reach = self.space.reported(least) <= radius
        is_served = np.asarray(~in_reach.all(axis=1) | (count == len(self.index)))
        in_reach &= is_served[:, None]
        if queries.are_training_rows:
            in_reach &= found.ids != part[:, None]

        askers, _ = np.nonzero(in_reach)
        ids = found.ids[in_reach]
        distances = self.space.reported(found.distances[in_reach])
        if self.given_rows is not None:
            inside = self._by_pairs(
                lambda rows, own: self.space.within(rows, own, radius), queries, askers, ids
            ).astype(bool)
            askers = askers[inside]
            ids = ids[inside]
            distances = self._by_pairs(self.space.between, queries, askers, ids)
        order = np.lexsort((ids, distances, askers))
        starts = askers.searchsorted(np.arange(len(part) + 1))
        for at in np.flatnonzero(is_served):
            own = order[starts[at] : starts[at + 1]]
            answer.distances[part[at]] = distances[own]
            answer.ids[part[at]] = ids[own]
        return part[~is_served]

    def _search(self, queries: Queries, count: int) -> Neighbors:
        """With the index's own distances."""
        algorithm = self.index.algorithm
        train = self.index.train
        check_query_params(type(algorithm), self.params)
        ids = algorithm.search(queries.searched, count, **self.params).astype(np.intp)
        weighted = self._weighted(queries.searched)
        # scikit-learn has no way to say "no neighbour", so short answers are found exactly.
        short = (ids < 0).any(axis=1)
        if short.any():
            exact = ExactIndex(self._weighted(train.vectors), train.metric, train.threads)
            ids[short] = exact.search(weighted[short], count)
        vectors = train.vectors
        places = ids
        if hasattr(algorithm, "feature_weights"):
            used, places = np.unique(ids, return_inverse=True)
            vectors = self._weighted(vectors[used])
        distances = distances_to(vectors, weighted, places, train.metric, train.threads)
        if metric_named(train.metric).is_distance:
            distances = np.maximum(distances, 0)  # rounding, which later steps would refuse
        distances[queries.without_direction] = 1
        return Neighbors(distances, ids)

    def _weighted(self, vectors: Rows) -> Rows:
        """The vectors in the space where a learned metric is the plain one."""
        weights = getattr(self.index.algorithm, "feature_weights", None)
        return vectors if weights is None else (vectors * np.sqrt(weights)).astype(np.float32)

    def _without_direction(self, transformed: Rows) -> NDArray[np.bool_]:
        blank = self.space.without_direction(transformed)
        return np.zeros(transformed.shape[0], bool) if blank is None else blank

    def _was_rounded(self, queries: Queries) -> bool:
        """Whether the given rows would yield other distances than the index's, and are at hand."""
        if self.given_rows is None or queries.given is None:
            return False
        if self.space.is_transformed or self.given_rows is not self.index.train.vectors:
            return True
        return not are_equal(queries.given, queries.searched)

    def _least(self, queries: Queries, distances: Floats) -> Floats:
        """The least that the index's `distances` can have been before float32 rounded the rows."""
        if self.space.metric in ("hamming", "jaccard"):
            return distances - _FLOAT64_SLACK
        if self.space.metric == "cosine":
            return distances - 2 * _FLOAT32_ERROR
        sizes = _absolute_sums(self._weighted(queries.searched))[:, None]
        if self.space.metric == "ip":
            return distances - _FLOAT32_ERROR * sizes * self._largest_row
        # A row is no longer than its query and the distance between them together.
        return distances - _FLOAT32_ERROR * (2 * sizes + distances)

    @cached_property
    def _largest_row(self) -> float:
        return float(_absolute_sums(self._weighted(self.index.train.vectors)).max())

    def _by_pairs(
        self, measure: Callable[[Rows, Rows], NDArray[Any]], queries: Queries, askers: Ids, ids: Ids
    ) -> Floats:
        """`measure` of each of `askers` and the row beside it, a few megabytes at a time."""
        rows: Rows = self.given_rows
        given: Rows = queries.given
        width = 1 + rows.nnz // rows.shape[0] if is_sparse(rows) else rows.shape[1]
        step = 1 + BLOCK_VALUES // (8 * width)
        out = np.empty(len(ids))
        for start in range(0, len(ids), step):
            part = slice(start, start + step)
            sides = rows[ids[part]], given[askers[part]]
            if any(map(is_sparse, sides)):
                sides = csr_array(sides[0]), csr_array(sides[1])
            out[part] = measure(*(side.astype(np.float64, copy=False) for side in sides))
        return out


def _in_parts(queries: Ids, count: int) -> list[Ids]:
    """So that `count` neighbours for each of a part take little memory."""
    return np.array_split(queries, min(len(queries), 1 + len(queries) * count // _IDS_AT_ONCE))


def are_equal(given: Rows, stored: Rows) -> bool:
    """Whether an index's vectors are still the given ones."""
    if given.shape != stored.shape or is_sparse(given) != is_sparse(stored):
        return False
    if is_sparse(given):
        return bool((given != stored).nnz == 0)
    return np.array_equal(given, stored)


def _absolute_sums(rows: Rows) -> Floats:
    if is_sparse(rows):
        return np.asarray(abs(rows).sum(axis=1), np.float64)
    step = 1 + BLOCK_VALUES // rows.shape[1]
    blocks = (
        rows[at : at + step].astype(np.float32, copy=False) for at in range(0, len(rows), step)
    )
    return np.concatenate([abs(block).sum(axis=1, dtype=np.float64) for block in blocks])
