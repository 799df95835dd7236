"""The leaves of any tree, and their approximate scan.

Queries that visit one leaf scan it together, so the leaf is read from memory once for all.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.compiling import inline, stage
from annbench.kernels.memory import Array, prefetch_row
from annbench.kernels.panels import ID, Panels, costs, pack
from annbench.kernels.shortlist import cost_to_beat, holds, insert, make_key, new_shortlists
from annbench.kernels.simd import WIDTH, Vector, first_lane, item, lane, less, splat
from annbench.kernels.space import Space
from annbench.kernels.tile import GROUP, Group

_MOST_VISITS = 1 << 21


class Leaves(NamedTuple):
    panels: Panels
    starts: Array  # (leaves + 1,) each leaf's first panel
    sizes: Array  # (leaves,) points
    fewest: Array  # (leaves,) the fewest points that 1, 2, ... leaves hold
    copies: int  # the most leaves in which one point lies


def make_leaves(
    space: Space, codes: Array, rows: Array, sizes: Array, penalties: Array | None, threads: int
) -> Leaves:
    """`rows` lists the points leaf by leaf, `sizes` of them each."""
    starts = np.concatenate([[0], np.cumsum(-(-sizes // WIDTH))])
    slots = np.full(starts[-1] * WIDTH, -1, np.int32)
    shifts = starts[:-1] * WIDTH - (np.cumsum(sizes) - sizes)
    slots[np.arange(len(rows)) + np.repeat(shifts, sizes)] = rows
    panels = pack(space, codes, slots, penalties, threads)
    sizes = sizes.astype(np.int64)
    return Leaves(panels, starts, sizes, np.cumsum(np.sort(sizes)), -(-len(rows) // len(codes)))


def batch_size(leaves: Leaves, checks: int) -> int:
    """How many queries to route at once, so that their visits take little memory."""
    return min(8192, max(GROUP, _MOST_VISITS // (int(leaves.fewest.searchsorted(checks)) + 1)))


@stage
def new_visits(leaves: Leaves, queries: int, checks: int) -> Array:
    """(queries, most leaves that `checks` points can take), filled with -1."""
    most = 1
    while most < len(leaves.fewest) and leaves.fewest[most - 1] < checks:
        most += 1
    return np.full((queries, most), -1, np.int32)


@stage
def scan_visits(in_bytes: bool, leaves: Leaves, codes: Array, visits: Array, length: int) -> Array:
    """Each query's shortlist from the leaves that it visits."""
    lists = new_shortlists(len(codes), length)
    ends, visitors = np.empty(len(leaves.sizes), np.int32), np.empty(visits.size + GROUP, np.int32)
    order = np.empty(min(visits.size, len(leaves.sizes)), np.int32)
    # The nearest leaf goes first: its points set a cost that few others beat.
    for first, stop in ((0, 1), (1, visits.shape[1])):
        used = _sort_by_leaf(visits, first, stop, order, ends, visitors)
        _scan_leaves(in_bytes, leaves, order[:used], ends, visitors, codes, lists)
    return lists


@inline
def _sort_by_leaf(
    visits: Array, first: int, stop: int, order: Array, ends: Array, visitors: Array
) -> int:
    """A counting sort of some columns of `visits`. Returns how many leaves it put in `order`."""
    for leaf in range(len(ends)):
        ends[leaf] = 0
    used = 0
    for query in range(len(visits)):
        for rank in range(first, stop):
            leaf = visits[query, rank]
            if leaf < 0:
                break
            if ends[leaf] == 0:
                order[used] = leaf
                used += 1
            ends[leaf] += 1
    total = 0
    for position in range(used):
        leaf = order[position]
        total, ends[leaf] = total + ends[leaf], total
    for query in range(len(visits)):
        for rank in range(first, stop):
            leaf = visits[query, rank]
            if leaf < 0:
                break
            visitors[ends[leaf]] = query
            ends[leaf] += 1
    return used


@inline
def _scan_leaves(
    in_bytes: bool,
    leaves: Leaves,
    order: Array,
    ends: Array,
    visitors: Array,
    codes: Array,
    lists: Array,
) -> None:
    start = 0
    for position in range(len(order)):
        leaf = order[position]
        first, stop, last = leaves.starts[leaf], leaves.starts[leaf + 1], ends[leaf] - 1
        for at in range(start, last + 1, GROUP):
            group = (
                np.int64(visitors[at]),
                np.int64(visitors[min(at + 1, last)]),
                np.int64(visitors[min(at + 2, last)]),
                np.int64(visitors[min(at + 3, last)]),
            )
            size = min(GROUP, last + 1 - at)
            for coming in range(at + size, min(at + size + GROUP, ends[order[-1]])):
                prefetch_row(codes, visitors[coming])
                prefetch_row(lists, visitors[coming])
            scan_panels(
                in_bytes, leaves.panels, first, stop, codes, group, size, lists, leaves.copies > 1
            )
        start = last + 1


@inline
def scan_panels(
    in_bytes: bool,
    panels: Panels,
    first: int,
    stop: int,
    codes: Array,
    group: Group,
    size: int,
    lists: Array,
    repeats: bool,
) -> None:
    """Offer the panels' points to the shortlists of `size` queries."""
    for panel in range(first, stop):
        a, b, c, d = costs(in_bytes, panels, panel, codes, group)
        _offer(panels, panel, a, lists, group[0], repeats)
        if size > 1:
            _offer(panels, panel, b, lists, group[1], repeats)
        if size > 2:
            _offer(panels, panel, c, lists, group[2], repeats)
        if size > 3:
            _offer(panels, panel, d, lists, group[3], repeats)


@inline
def _offer(
    panels: Panels, panel: int, offers: Vector, lists: Array, query: int, repeats: bool
) -> None:
    mask = less(offers, splat(cost_to_beat(lists, query), WIDTH))
    while mask:
        slot = first_lane(mask)
        mask &= mask - 1
        key = make_key(lane(offers, slot), item(panels.headers, (2 * panel + ID) * WIDTH + slot))
        if not (repeats and holds(lists, query, key)):
            insert(lists, query, key)
