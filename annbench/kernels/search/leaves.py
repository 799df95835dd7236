"""The leaves of any tree, and their approximate scan.

Queries that visit one leaf scan it together, so the leaf is read from memory once for all.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.blocks import pack
from annbench.kernels.codecs.codec import HEADER, ID, Blocks, Codec, header, id_at
from annbench.kernels.search.candidates import Candidates, new_lists, offer, offer_chosen
from annbench.kernels.search.keys import make_key
from annbench.kernels.search.selectors import EVERYTHING, Selector
from annbench.kernels.simd.compiling import inline, routine, stage
from annbench.kernels.simd.memory import Array, prefetch_range, round_up
from annbench.kernels.simd.scratch import Scratch, empty, minus_ones, zeroed
from annbench.kernels.simd.tile import GROUP, Group, group_among, group_from
from annbench.kernels.simd.vector import (
    LINE,
    WIDTH,
    Vector,
    below,
    first_lane,
    from_bits,
    item,
    lane,
    splat,
)

_MOST_VISITS = 1 << 21
_FEW = 12
"""For more candidates than this, appending a block at a time beats keeping them sorted."""


class Leaves(NamedTuple):
    codec: Codec  # of its blocks, which may have fewer bits than the queries
    blocks: Blocks
    starts: Array  # (leaves + 1,) each leaf's first block
    sizes: Array  # (leaves,) points
    fewest: Array  # (leaves,) the fewest points that 1, 2, ... leaves hold
    rows: int
    copies: int  # the most leaves in which one point lies


class QueriesByLeaf(NamedTuple):
    leaves: Array  # those that are visited, in order of their first visit
    ends: Array  # for every leaf, where its queries end in `queries`
    queries: Array  # leaf by leaf, in the order of `leaves`


def make_leaves(
    codec: Codec, codes: Array, rows: Array, sizes: Array, corrections: Array | None, threads: int
) -> Leaves:
    """`rows` lists the points leaf by leaf, `sizes` of them each."""
    starts = np.concatenate([[0], np.cumsum(-(-sizes // WIDTH))])
    slots = np.full(starts[-1] * WIDTH, -1, np.int32)
    lengths = np.column_stack([sizes, -sizes % WIDTH]).ravel()
    slots[np.tile([True, False], len(sizes)).repeat(lengths)] = rows
    blocks = pack(codec, codes, slots, corrections, threads)
    sizes = sizes.astype(np.int64)
    return Leaves(
        codec,
        blocks,
        starts,
        sizes,
        np.cumsum(np.sort(sizes)),
        len(codes),
        -(-len(rows) // len(codes)),
    )


def batch_size(leaves: Leaves, checks: int) -> int:
    """How many queries to route at once, so that their visits take little memory."""
    return min(8192, max(GROUP, _MOST_VISITS // (int(leaves.fewest.searchsorted(checks)) + 1)))


@stage
def new_visits(scratch: Scratch, leaves: Leaves, queries: int, checks: int) -> Array:
    """(queries, most leaves that `checks` points can take), filled with -1."""
    most = 1
    while most < len(leaves.fewest) and leaves.fewest[most - 1] < checks:
        most += 1
    return minus_ones(scratch, (queries, most), np.int32)


@stage
def sort_by_leaf(scratch: Scratch, leaves: Leaves, visits: Array, ranks: int) -> QueriesByLeaf:
    """A counting sort of each query's first `ranks` visits."""
    ends, used = zeroed(scratch, len(leaves.sizes), np.int32), 0
    order = empty(scratch, min(len(visits) * ranks, len(ends)), np.int32)
    for query in range(len(visits)):
        for rank in range(ranks):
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
    queries = empty(scratch, total, np.int64)
    for query in range(len(visits)):
        for rank in range(ranks):
            leaf = visits[query, rank]
            if leaf < 0:
                break
            queries[ends[leaf]] = query
            ends[leaf] += 1
    return QueriesByLeaf(order[:used], ends, queries)


@routine
def scan_visits(
    scratch: Scratch, leaves: Leaves, codes: Array, visits: Array, length: int, selector: Selector
) -> Candidates:
    """Each query's candidate list from the leaves that it visits."""
    lists = new_lists(scratch, len(codes), length, length > _FEW, leaves.copies, leaves.rows)
    _scan_leaves(
        leaves, sort_by_leaf(scratch, leaves, visits, visits.shape[1]), codes, lists, selector
    )
    return lists


@inline
def _scan_leaves(
    leaves: Leaves, visitors: QueriesByLeaf, codes: Array, lists: Candidates, selector: Selector
) -> None:
    """While all its queries pass over one block, they fetch the next, a share each."""
    blocks, order, start = leaves.blocks, visitors.leaves, 0
    length = blocks.points.shape[1] * WIDTH
    for position in range(len(order)):
        leaf, next_leaf = order[position], order[min(position + 1, len(order) - 1)]
        stop, last = visitors.ends[leaf], leaves.starts[leaf + 1] - 1
        share = round_up(length // ((stop - start + GROUP - 1) // GROUP) + 1, LINE)
        # The ids, which come last, are seldom needed once a query has met its nearest leaves.
        wanted = HEADER - (stop - start == 1 and 4 * position > len(order))
        for block in range(leaves.starts[leaf], last + 1):
            coming = block + 1 if block < last else leaves.starts[next_leaf]
            prefetch_range(
                blocks.headers, HEADER * WIDTH * coming, (HEADER * coming + wanted) * WIDTH
            )
            fetched = coming * length
            for at in range(start, stop, GROUP):
                prefetch_range(blocks.points, fetched, min(fetched + share, (coming + 1) * length))
                fetched += share
                group = group_among(visitors.queries, at, stop)
                scan_block(leaves.codec, blocks, block, codes, group, stop - at, lists, selector)
        start = stop


@routine
def scan_all(codec: Codec, blocks: Blocks, codes: Array, lists: Candidates) -> None:
    """Offer every point to every query's candidate list."""
    for first in range(0, len(codes), GROUP):
        group = group_from(first, len(codes))
        for block in range(len(blocks.points)):
            scan_block(codec, blocks, block, codes, group, len(codes) - first, lists, EVERYTHING)


@inline
def scan_leaf(leaves: Leaves, leaf: int, codes: Array, query: int, lists: Candidates) -> None:
    """Offer a leaf's points to one query's candidate list."""
    for block in range(leaves.starts[leaf], leaves.starts[leaf + 1]):
        scan_block(
            leaves.codec,
            leaves.blocks,
            block,
            codes,
            group_from(query, query + 1),
            1,
            lists,
            EVERYTHING,
        )


@inline
def scan_block(
    codec: Codec,
    blocks: Blocks,
    block: int,
    codes: Array,
    group: Group,
    size: int,
    lists: Candidates,
    selector: Selector,
) -> None:
    """Offer a block's points to the candidate lists of the first `size` queries of `group`."""
    a, b, c, d = codec.score_block(blocks, block, codes, group)
    _offer(blocks, block, a, lists, group[0], selector)
    if size > 1:
        _offer(blocks, block, b, lists, group[1], selector)
    if size > 2:
        _offer(blocks, block, c, lists, group[2], selector)
    if size > 3:
        _offer(blocks, block, d, lists, group[3], selector)


@inline
def _offer(
    blocks: Blocks, block: int, costs: Vector, lists: Candidates, query: int, selector: Selector
) -> None:
    cheaper = below(costs, splat(item(lists.limits, query), WIDTH))
    if cheaper:
        mask = selector.among(query, blocks, block, cheaper)
        if lists.buffered:
            offer_chosen(lists, query, costs, header(blocks, block, ID), mask)
            return
        while mask:
            slot, mask = first_lane(mask), mask & (mask - 1)
            offer(lists, query, make_key(from_bits(lane(costs, slot)), id_at(blocks, block, slot)))
