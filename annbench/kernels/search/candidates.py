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
    keep_below,
    key_cost,
    key_row,
    limit_for,
    sort,
)
from annbench.kernels.search.visited import new_visited, visit
from annbench.kernels.simd.compiling import inline, routine, stage, step
from annbench.kernels.simd.memory import Array, round_up
from annbench.kernels.simd.scratch import Scratch, empty, zeroed
from annbench.kernels.simd.tile import GROUP
from annbench.kernels.simd.vector import (
    WIDTH,
    Vector,
    item,
    joined,
    sortable,
    splat,
    store,
    store_chosen,
)

_MOST_KEYS = 1 << 22


class Candidates(NamedTuple):
    keys: Array  # (queries, room) int64
    limits: Array  # (queries,) float32: the cost to beat
    counts: Array  # (queries,) keys in a buffer
    length: int
    buffered: bool
    copies: int  # how often a point may be offered
    visited: Array  # for buffers with copies; empty between uses


def most_queries(length: int) -> int:
    """How many to search at once, so that their lists take little memory."""
    return max(GROUP, _MOST_KEYS // length)


@stage
def new_candidates(scratch: Scratch, count: int, length: int) -> Candidates:
    """For points that come one by one, and only once."""
    return new_lists(scratch, count, length, length > SHORT, 1, 0)


@stage
def new_lists(
    scratch: Scratch, count: int, length: int, buffered: bool, copies: int, rows: int
) -> Candidates:
    room = round_up(
        length * copies * 3 // 2 + 2 * WIDTH + KEY_LANES if buffered else length, KEY_LANES
    )
    keys, limits = empty(scratch, (count, room), np.int64), empty(scratch, count, np.float32)
    limits.fill(np.inf)
    if not buffered:
        keys.fill(EMPTY)
    counts, visited = (
        zeroed(scratch, count, np.int32),
        new_visited(scratch, rows * (copies > 1 and buffered)),
    )
    return Candidates(keys, limits, counts, length, buffered, copies, visited)


@inline
def offer(lists: Candidates, query: int, key: int) -> None:
    keys, room = lists.keys, lists.keys.shape[1]
    first, stop = query * room, (query + 1) * room
    if lists.buffered:
        count = item(lists.counts, query)
        keys[query, count] = key
        _note_count(lists, query, count + 1)
    elif not (lists.copies > 1 and holds(keys, first, stop, key_row(key))):
        insert(keys, first, stop, key)
        lists.limits[np.uint64(query)] = key_cost(item(keys, first + lists.length - 1))


@inline
def offer_chosen(lists: Candidates, query: int, costs: Vector, ids: Vector, mask: int) -> None:
    """The points of a block that `mask` names. The list must be a buffer."""
    first, keys = query * lists.keys.shape[1], joined(sortable(costs), ids)
    stop = store_chosen(lists.keys, first + item(lists.counts, query), keys, mask)
    _note_count(lists, query, stop - first)


@inline
def _note_count(lists: Candidates, query: int, count: int) -> None:
    if count > lists.keys.shape[1] - WIDTH - KEY_LANES:
        least = lists.length * lists.copies
        count = _thin(lists.keys[query], count, least, least + least // 8 + 4, lists.limits[query:])
    lists.counts[np.uint64(query)] = count


@inline
def cheapest(lists: Candidates, query: int, most: int) -> int:
    """Bring up to `most` keys to the front, and count them. A buffer is not sorted."""
    keys = lists.keys[query]
    if lists.buffered:
        count = lists.counts[query]
        if len(lists.visited):
            count = _without_copies(keys, count, lists.visited)
        if count > most:
            count = _thin(keys, count, most, most, lists.limits[query:])
        lists.counts[query] = count
        return int(count)
    while most and keys[most - 1] >= EMPTY:
        most -= 1
    return most


@step
def _thin(keys: Array, count: int, least: int, most: int, limit: Array) -> int:
    """Keep so many of the cheapest, and write the cost to beat."""
    if count < KEY_LANES:
        store(keys, count, splat(np.int64(EMPTY), KEY_LANES))
    count = keep_below(keys, count, limit_for(keys[: max(count, KEY_LANES)], least, most))
    last = item(keys, 0)
    for at in range(count):
        last = max(last, item(keys, at))
    limit[0] = key_cost(last)
    return count


@step
def _without_copies(keys: Array, count: int, visited: Array) -> int:
    kept = 0
    for at in range(count):
        keys[np.uint64(kept)] = key = item(keys, at)
        kept += visit(visited, key_row(key))
    for at in range(kept):
        visited[np.uint64(key_row(item(keys, at)) >> 5)] = 0
    return kept


@stage
def candidate_rows(scratch: Scratch, lists: Candidates, most: int) -> Array:
    """(queries, most) ids, padded with -1."""
    rows = empty(scratch, (len(lists.keys), most), np.int32)
    _copy_rows(lists, rows)
    return rows


@inline
def _copy_rows(lists: Candidates, rows: Array) -> None:
    for query in range(len(rows)):
        count = cheapest(lists, query, rows.shape[1])
        for rank in range(rows.shape[1]):
            rows[query, rank] = key_row(lists.keys[query, rank]) if rank < count else -1


@routine
def write_cheapest(scratch: Scratch, lists: Candidates, out: Array, costs: Array) -> None:
    """In order, to `out`, and to `costs` if that has rows."""
    run = empty(scratch, RUN, np.int64)
    for query in range(len(out)):
        keys = lists.keys[query, : cheapest(lists, query, min(out.shape[1], lists.length))]
        if lists.buffered:
            sort(keys, run)
        for rank in range(out.shape[1]):
            out[query, rank] = key_row(keys[rank]) if rank < len(keys) else -1
            if len(costs):
                costs[query, rank] = key_cost(keys[rank]) if rank < len(keys) else np.inf
