"""Each query's cheapest points so far, at a cost that is linear in their number.

A short list is kept sorted. A long one is a buffer, which keeps the cheapest each time it fills.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.search.keys import (
    EMPTY,
    KEY_LANES,
    RUN,
    SHORT,
    holds,
    insert,
    key_cost,
    key_row,
    select,
    sort,
)
from annbench.kernels.search.visited import new_visited, visit
from annbench.kernels.simd.compiling import inline, stage, step
from annbench.kernels.simd.memory import Array, round_up
from annbench.kernels.simd.tile import GROUP
from annbench.kernels.simd.vector import item

_MOST_KEYS = 1 << 22


class Candidates(NamedTuple):
    keys: Array  # (queries, room) int64
    limits: Array  # (queries,) float32: the cost to beat
    counts: Array  # (queries,) keys in a long list's buffer
    length: int
    repeats: bool  # a point may be offered twice
    visited: Array  # for long lists with repeats; empty between uses


def most_queries(length: int) -> int:
    """How many to search at once, so that their lists take little memory."""
    return max(GROUP, _MOST_KEYS // length)


@stage
def new_candidates(count: int, length: int, repeats_among: int) -> Candidates:
    """`repeats_among` is the number of rows if a point may be offered twice, and else 0."""
    long = length > SHORT
    keys = np.empty(
        (count, length + length // 2 if long else round_up(length, KEY_LANES)), np.int64
    )
    limits = np.empty(count, np.float32)
    limits.fill(np.inf)
    if not long:
        keys.fill(EMPTY)
    counts, visited = np.zeros(count, np.int32), new_visited(repeats_among * long)
    return Candidates(keys, limits, counts, length, repeats_among > 0, visited)


@inline
def offer(lists: Candidates, query: int, key: int) -> None:
    keys, room = lists.keys, lists.keys.shape[1]
    first, stop = query * room, (query + 1) * room
    if lists.length > SHORT:
        count = item(lists.counts, query)
        keys[query, count], lists.counts[query] = key, count + 1
        if count + 1 == room:
            _settle(keys[query], lists.limits, lists.counts, lists.visited, query, lists.length)
    elif not (lists.repeats and holds(keys, first, stop, key_row(key))):
        insert(keys, first, stop, key)
        lists.limits[np.uint64(query)] = key_cost(item(keys, stop - 1))


@inline
def cheapest(lists: Candidates, query: int, most: int) -> int:
    """Bring up to `most` keys to the front, and count them. Only a short list is sorted."""
    keys = lists.keys[query]
    if lists.length > SHORT:
        _settle(keys, lists.limits, lists.counts, lists.visited, query, most)
        return int(lists.counts[query])
    while most and keys[most - 1] >= EMPTY:
        most -= 1
    return most


@step
def _settle(
    keys: Array, limits: Array, counts: Array, visited: Array, query: int, length: int
) -> None:
    count = counts[query]
    if len(visited):
        count = 0
        for at in range(counts[query]):
            keys[count] = key = keys[at]
            count += visit(visited, key_row(key))
        for at in range(count):
            visited[key_row(keys[at]) >> 5] = 0
    if count >= length:
        select(keys[:count], length - 1)
        count, limits[query] = length, key_cost(keys[length - 1])
    counts[query] = count


@stage
def candidate_rows(lists: Candidates, most: int) -> Array:
    """(queries, most) ids, padded with -1."""
    rows = np.empty((len(lists.keys), most), np.int32)
    _copy_rows(lists, rows)
    return rows


@inline
def _copy_rows(lists: Candidates, rows: Array) -> None:
    for query in range(len(rows)):
        count = cheapest(lists, query, rows.shape[1])
        for rank in range(rows.shape[1]):
            rows[query, rank] = key_row(lists.keys[query, rank]) if rank < count else -1


@stage
def write_cheapest(lists: Candidates, out: Array, costs: Array) -> None:
    """In order, to `out`, and to `costs` if that has rows."""
    run = np.empty(RUN, np.int64)
    for query in range(len(out)):
        keys = lists.keys[query, : cheapest(lists, query, min(out.shape[1], lists.length))]
        if lists.length > SHORT:
            sort(keys, run)
        for rank in range(out.shape[1]):
            out[query, rank] = key_row(keys[rank]) if rank < len(keys) else -1
            if len(costs):
                costs[query, rank] = key_cost(keys[rank]) if rank < len(keys) else np.inf
