"""Searching a snapshot: its segment, less the rows that are marked, and its tail."""

import math
from contextlib import suppress
from functools import cache, partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from annbench import kernels
from annbench._util.arrays import BLOCK_VALUES, Ids, read_only
from annbench._util.threads import each
from annbench.datasets.rows import Array
from annbench.index.overfetch import WIDENING, in_parts, overfetched
from annbench.index.segment import Segment
from annbench.index.snapshot import Snapshot
from annbench.plugin.filters import Filter
from annbench.plugin.protocol import METRICS, Params
from annbench.scoring.answers import checked_ids, merged

_NO_FILTER = np.empty((1, 0), bool)
_QUERIES_AT_ONCE = 256
_SELDOM = 0.003
"""If this share of the queries will meet a marked row, asking those again is the quicker way."""
_FETCHING_WORK = 100
"""One more neighbour takes an algorithm about as long as so many distances in the tail."""


class Setting(NamedTuple):
    """A search's checked arguments."""

    k: int
    params: Params
    """For the algorithm."""
    overfetch: int | None


def nearest(
    snapshot: Snapshot, queries: Any, setting: Setting, filter: Filter | None, with_distances: bool
) -> tuple[Ids, Array | None]:
    """(queries, k) rows, followed by -1; and their distances, at least if those are asked for."""
    segment = snapshot.segment
    k = setting.k
    found: Ids
    if segment.algorithm is None or not len(queries):
        found = np.full((len(queries), k), -1, np.int32)
    elif snapshot.writes:
        found = _unmarked(snapshot, queries, setting, filter)
    else:
        is_whole = filter is None and k <= snapshot.size
        if with_distances and is_whole and segment.search_with_distances:
            with suppress(NotImplementedError):
                found, distances = segment.search_with_distances(queries, k, **setting.params)
                return np.asarray(found), distances
        count = min(k, snapshot.size)
        answer = _in_segment(segment, queries, setting, filter, count)
        found = checked_ids(answer, len(queries), count, snapshot.tail.first_row)
        if count < k:
            found = np.pad(found, ((0, 0), (0, k - count)), constant_values=-1)
    if snapshot.tail_rows and len(queries):
        return _with_tail(snapshot, queries, filter, found)
    return found, _distances(segment, queries, found) if with_distances else None


def _in_segment(
    segment: Segment, queries: Any, setting: Setting, filter: Filter | None, count: int
) -> Any:
    """The algorithm's answer, unchecked."""
    if filter is None:
        return segment.search(queries, count, **setting.params)
    if segment.search_filtered:
        return segment.search_filtered(queries, count, filter, **setting.params)
    search = partial(segment.search, **setting.params)
    metric = segment.spec.metric
    return overfetched(search, segment.rows, metric, setting.overfetch, queries, count, filter)


def _unmarked(snapshot: Snapshot, queries: Any, setting: Setting, filter: Filter | None) -> Ids:
    """The algorithm still holds the marked rows, so it is asked for more, until enough are left."""
    k = setting.k
    held = snapshot.segment.rows.count
    enough = min(k + snapshot.marked, held)
    expected = k * snapshot.marked / max(held - snapshot.marked, 1)
    # Three standard deviations more than are expected to be marked.
    spare = math.ceil(expected + 3 * math.sqrt(expected)) if expected > _SELDOM else 0
    count = min(k + spare, enough)
    out, are_short = _fetched(snapshot, queries, setting, filter, count)
    while are_short is not None and count < enough and are_short.any():
        count = min(WIDENING * count, enough)
        for part in in_parts(np.flatnonzero(are_short), count):
            some = read_only(queries[part])
            out[part], still = _fetched(snapshot, some, setting, filter and filter[part], count)
            are_short[part] = False if still is None else still
    return out


def _fetched(
    snapshot: Snapshot, queries: Any, setting: Setting, filter: Filter | None, count: int
) -> tuple[Ids, Array | None]:
    """The first k unmarked rows among `count`; and which queries are short of them, if any is."""
    tail = snapshot.tail
    tail.extra_work += len(queries) * (count - setting.k) * _FETCHING_WORK
    found = _in_segment(snapshot.segment, queries, setting, filter, count)
    shape = len(queries), count
    if type(found) is not np.ndarray or found.dtype != np.int32 or found.shape != shape:
        found = checked_ids(found, *shape, tail.first_row)
    out = np.empty((len(queries), setting.k), np.int32)
    are_short = np.empty(len(queries), bool)
    marks = tail.removed_in_segment
    short_count = _tail_kernels().drop_removed(found, marks, snapshot.writes, out, are_short)
    if short_count < 0:
        checked_ids(found, *shape, tail.first_row)  # which raises, and names the row
    return out, are_short if short_count else None


def _distances(segment: Segment, queries: Any, found: Ids) -> Array:
    if not segment.rows.count or not len(queries):
        return np.full(found.shape, np.inf)
    spec = segment.spec
    vectors = segment.rows.vectors.readable(found.size)
    return kernels.distances_to(vectors, queries, found, spec.metric, spec.threads)


def _with_tail(
    snapshot: Snapshot, queries: Any, filter: Filter | None, found: Ids
) -> tuple[Ids, Array]:
    """`found` is changed in place."""
    snapshot.tail.extra_work += len(queries) * snapshot.tail_rows
    are_numbers = snapshot.form.intake.are_numbers
    merge = _merge_numbers if are_numbers else _merge_sets
    if len(queries) == 1:
        return found, merge(snapshot, queries, filter, found)

    def merge_part(part: slice) -> Array:
        return merge(snapshot, queries[part], filter and filter[part], found[part])

    # For each query, a part holds a flag for each row of the tail, and the vectors that were found.
    values = snapshot.tail_rows
    if are_numbers:
        values += found.shape[1] * queries.shape[1]
    step = min(1 + 4 * BLOCK_VALUES // values, _QUERIES_AT_ONCE)
    parts = [slice(start, start + step) for start in range(0, len(queries), step)]
    return found, np.concatenate(each(merge_part, parts, snapshot.segment.spec.threads))


def _merge_numbers(snapshot: Snapshot, queries: Array, filter: Filter | None, found: Ids) -> Array:
    tail = snapshot.tail
    store = snapshot.segment.rows.vectors
    found_vectors = np.empty((0, queries.shape[1]), np.float32)
    if tail.first_row:
        found_vectors = store.taken(found.ravel()).astype(np.float32, copy=False)
    distances: Array = _tail_kernels().merge_tail(
        METRICS.index(snapshot.segment.spec.metric),
        queries,
        found,
        found_vectors,
        tail.vectors(snapshot.tail_rows),
        tail.first_row,
        tail.removed_here.array,
        snapshot.writes,
        _NO_FILTER if filter is None else tail.admitted(filter, snapshot.tail_rows),
    )
    return distances


@cache
def _tail_kernels() -> ModuleType:
    """They load Numba, which an index of another library needs only once it is written to."""
    from annbench.kernels.search import tail

    return tail


def _merge_sets(snapshot: Snapshot, queries: Any, filter: Filter | None, found: Ids) -> Array:
    """For bits and sparse rows."""
    tail = snapshot.tail
    live = tail.live_rows(snapshot.tail_rows, snapshot.writes)
    candidates = np.tile(live, (len(queries), 1))
    if filter is not None:
        candidates = np.where(tail.admitted(filter, snapshot.tail_rows)[:, live], candidates, -1)
    metric = snapshot.segment.spec.metric
    in_tail = kernels.distances_to(tail.vectors(snapshot.tail_rows), queries, candidates, metric)
    parts = [(found, _distances(snapshot.segment, queries, found)), (candidates, in_tail)]
    rows, distances = merged(parts, [0, tail.first_row], found.shape[1])
    found[:] = rows
    return distances
