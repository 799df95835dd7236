"""Searching a k-means tree: routing queries to its leaves, with or without a filter."""

import math
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import FAR, ID, Blocks, Codec, header
from annbench.kernels.codecs.encoding import encode_queries
from annbench.kernels.indexes.kmeans_tree import ClusterTree
from annbench.kernels.search.keys import RUN, limit_for, sort
from annbench.kernels.search.leaves import new_visits, scan_visits
from annbench.kernels.search.matching import (
    Gathering,
    gather_where_short,
    gathering_cost,
    shortest_term,
)
from annbench.kernels.search.priority_queue import PriorityQueue, new_queue, pop, push_block
from annbench.kernels.search.refine import finish
from annbench.kernels.search.selectors import EVERYTHING, Predicate, has_terms
from annbench.kernels.simd.compiling import inline, kernel, routine, stage
from annbench.kernels.simd.held import Held
from annbench.kernels.simd.memory import Array, round_up
from annbench.kernels.simd.scratch import Scratch, empty, on_stack
from annbench.kernels.simd.tile import GROUP, group_from
from annbench.kernels.simd.vector import (
    WIDTH,
    joined,
    less,
    load,
    minimum,
    sortable,
    splat,
    store,
    store_chosen,
)

MOST_WIDENED = 32
"""A filtered search scans at most this many times `checks` points."""
_SAMPLED = 32
"""Matching rows that a sample should find in the leaves that a query visits."""
_SCAN_COST = 1.5
"""Of a point in a leaf, with its share of routing and of testing the filter."""


class Quota(NamedTuple):
    """When a query has visited enough leaves.

    If a share s of the points near it match, it needs about `checks * sqrt(s)` of those.
    """

    checks: int
    matches: Array  # in each leaf; an estimate
    share: float  # of all rows
    most: float  # points; beyond this, gathering the matching rows is quicker


class _Map(NamedTuple):
    """What routing needs of a tree. Its type is the same whatever codes the leaves hold."""

    centres: Blocks
    starts: Array
    sizes: Array  # of the leaves
    points: int


@kernel
def search_kmeans_tree(
    handle: Held, queries: Array, out: Array, distances: Array, efforts: tuple[int, int]
) -> None:
    scratch = on_stack()
    (codec, tree, rows), (checks, candidates) = handle.index, efforts
    codes = encode_queries(scratch, codec, queries).codes
    visits = route(scratch, codec, tree, codes, checks)
    lists = scan_visits(scratch, tree.leaves, codes, visits, candidates, EVERYTHING)
    finish(scratch, rows, queries, lists, out, distances)


@kernel
def search_kmeans_tree_filtered(
    handle: Held,
    beside: Held,
    queries: Array,
    terms: Array,
    runs: Array,
    out: Array,
    efforts: tuple[int, int],
) -> None:
    """`runs` are the bounds of the runs of queries with equal `terms`."""
    scratch = on_stack()
    (codec, tree, rows), (held,), (checks, candidates) = handle.index, beside.index, efforts
    codes = encode_queries(scratch, codec, queries).codes
    visits = new_visits(scratch, tree.leaves, len(codes), MOST_WIDENED * checks)
    matches = empty(scratch, len(tree.leaves.sizes), np.int64)
    for run in range(len(runs) - 1):
        first, stop = runs[run], runs[run + 1]
        quota = _quota(held, tree, terms[first], stop - first, checks, matches)
        if quota.most > checks:
            _route_within(scratch, codec, _map(tree), codes[first:stop], quota, visits[first:stop])
    lists = scan_visits(
        scratch, tree.leaves, codes, visits, candidates, Predicate(held.postings, terms)
    )
    gather_where_short(scratch, held, terms, runs, codes, lists, candidates)
    finish(scratch, rows, queries, lists, out, empty(scratch, (0, 0), np.float64))


@stage
def _quota(
    held: Gathering, tree: ClusterTree, terms: Array, queries: int, checks: int, matches: Array
) -> Quota:
    (rows, all_match), leaves = shortest_term(held.postings, terms), tree.leaves
    count, found = held.postings.value_starts[1], 0
    routing = len(tree.centres.points) * WIDTH
    if gathering_cost(len(rows), queries) > routing + _SCAN_COST * checks:
        stride = max(1, int(checks * math.sqrt(len(rows) / count) / _SAMPLED / leaves.copies))
        matches.fill(0)
        for at in range(0, len(rows), stride):
            if all_match or has_terms(held.postings, terms, rows[at]):
                matches[held.homes[rows[at]]] += stride * leaves.copies
                found += stride
    most = (gathering_cost(found, queries) - routing) / _SCAN_COST
    return Quota(checks, matches, found / max(count, 1), min(most, MOST_WIDENED * checks))


@stage
def route(scratch: Scratch, codec: Codec, tree: ClusterTree, codes: Array, checks: int) -> Array:
    """Each query's leaves, nearest centre first, until they hold `checks` points."""
    visits = new_visits(scratch, tree.leaves, len(codes), checks)
    quota = Quota(checks, tree.leaves.sizes, 1.0, np.inf)
    _route_within(scratch, codec, _map(tree), codes, quota, visits)
    return visits


@stage
def _map(tree: ClusterTree) -> _Map:
    return _Map(tree.centres, tree.starts, tree.leaves.sizes, tree.leaves.fewest[-1])


@routine
def _route_within(
    scratch: Scratch, codec: Codec, tree: _Map, codes: Array, quota: Quota, visits: Array
) -> None:
    """A tree with only a root needs no priority queue, whose pops each wait for the last."""
    flat, root_size = len(tree.starts) == 2, tree.starts[1] * WIDTH
    queue = new_queue(scratch, 0 if flat else len(tree.centres.points) * WIDTH)
    keys = empty(scratch, (root_size + WIDTH + RUN) * flat, np.int64)
    costs = empty(scratch, (min(GROUP, len(codes)), root_size), np.int32)
    _route(codec, tree, codes, quota, queue, keys, costs, visits)


@inline
def _route(
    codec: Codec,
    tree: _Map,
    codes: Array,
    quota: Quota,
    queue: PriorityQueue,
    keys: Array,
    costs: Array,
    visits: Array,
) -> None:
    for first in range(0, len(codes), GROUP):  # every query opens the root, so four do it at once
        _open_root(codec, tree.centres, codes, first, costs)
        for query in range(first, min(first + GROUP, len(codes))):
            if len(keys):
                _route_flat(tree, costs[query - first], quota, keys, visits[query])
            else:
                _route_down(codec, tree, codes, query, costs[query - first], quota, queue, visits)


@inline
def _open_root(codec: Codec, centres: Blocks, codes: Array, first: int, costs: Array) -> None:
    group, size = group_from(first, len(codes)), costs.shape[1]
    for block in range(size // WIDTH):
        tile = codec.score_block(centres, block, codes, group)
        for member in range(GROUP):
            if member < len(costs):
                store(costs, member * size + block * WIDTH, sortable(tile[member]))


@inline
def _route_flat(tree: _Map, costs: Array, quota: Quota, keys: Array, visits: Array) -> None:
    wanted, tally = 0, (0, 0, 0)
    likely = quota.checks / math.sqrt(quota.share) * len(tree.sizes) / (tree.points + 1)
    while wanted < len(costs):
        wanted = min(max(3 * wanted, int(1.1 * likely) + 2), len(costs))
        count = _least_in_order(tree.centres, costs, wanted, keys)
        while 0 <= tally[0] < count:
            tally = _visit(tree.sizes, ~int(np.int32(keys[tally[0]])), quota, tally, visits)
        if tally[0] < 0:
            return


@inline
def _least_in_order(centres: Blocks, costs: Array, wanted: int, keys: Array) -> int:
    """`wanted` or more, as keys. The least costs of twice so many groups give the limit."""
    span = min(round_up(2 * wanted, WIDTH), len(costs))
    for first in range(0, span, WIDTH):
        least = load(costs, first, WIDTH)
        for at in range(first + span, len(costs), span):
            least = minimum(least, load(costs, at, WIDTH))
        store(keys, first, joined(least, header(centres, first // WIDTH, ID)))
    limit = limit_for(keys[:span], wanted, min(wanted + wanted // 4 + 1, span)) >> 32
    limits, count = splat(np.int32(min(limit + 1, FAR)), WIDTH), 0
    for block in range(len(costs) // WIDTH):
        own = load(costs, block * WIDTH, WIDTH)
        chosen = less(own, limits)
        if chosen:
            count = store_chosen(keys, count, joined(own, header(centres, block, ID)), chosen)
    sort(keys[:count], keys[-RUN:])
    return count


@inline
def _route_down(
    codec: Codec,
    tree: _Map,
    codes: Array,
    query: int,
    root: Array,
    quota: Quota,
    queue: PriorityQueue,
    visits: Array,
) -> None:
    centres, alone = tree.centres, group_from(query, query + 1)
    node, pushes, tally = 0, 0, (0, 0, 0)
    while tally[0] >= 0:
        if node < 0:
            tally = _visit(tree.sizes, ~node, quota, tally, visits[query])
        else:
            for block in range(tree.starts[node], tree.starts[node + 1]):
                if node == 0:
                    offers = load(root, block * WIDTH, WIDTH)
                else:
                    offers = sortable(codec.score_block(centres, block, codes, alone)[0])
                pushes = push_block(queue, pushes, offers, header(centres, block, ID))
        cost, node = pop(queue, pushes)
        if cost >= FAR:
            break


@inline
def _visit(
    sizes: Array, leaf: int, quota: Quota, tally: tuple[int, int, int], visits: Array
) -> tuple[int, int, int]:
    """`tally` counts the visits, their points and their matches. The first is -1 at the end."""
    rank, checked, matched = tally[0], tally[1] + sizes[leaf], tally[2] + quota.matches[leaf]
    visits[rank] = leaf
    if matched * min(matched / quota.share, checked) >= np.float64(quota.checks) ** 2:
        return -1, checked, matched
    if checked >= quota.most:
        for at in range(rank + 1):
            visits[at] = -1
        return -1, checked, matched
    return rank + 1, checked, matched
