"""Searching a k-means tree: routing queries to its leaves, with or without a filter."""

import math
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import FAR, ID, Codec, header
from annbench.kernels.codecs.encoding import encode_queries
from annbench.kernels.indexes.kmeans_tree import ClusterTree
from annbench.kernels.search.batches import Held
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
from annbench.kernels.simd.compiling import inline, kernel, stage
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.tile import GROUP, group_from
from annbench.kernels.simd.vector import WIDTH, load, sortable, store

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


@kernel
def search_kmeans_tree(
    handle: Held, queries: Array, out: Array, distances: Array, efforts: tuple[int, int]
) -> None:
    (codec, tree, rows), (checks, candidates) = handle.index, efforts
    codes = encode_queries(codec, queries).codes
    visits = route(codec, tree, codes, checks)
    lists = scan_visits(tree.leaves, codes, visits, candidates, EVERYTHING)
    finish(tree.leaves.codec, rows, queries, lists, out, distances)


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
    (codec, tree, rows), (held,), (checks, candidates) = handle.index, beside.index, efforts
    codes = encode_queries(codec, queries).codes
    visits = new_visits(tree.leaves, len(codes), MOST_WIDENED * checks)
    matches = np.empty(len(tree.leaves.sizes), np.int64)
    for run in range(len(runs) - 1):
        first, stop = runs[run], runs[run + 1]
        quota = _quota(held, tree, terms[first], stop - first, checks, matches)
        if quota.most > checks:
            _route_within(codec, tree, codes[first:stop], quota, visits[first:stop])
    lists = scan_visits(tree.leaves, codes, visits, candidates, Predicate(held.postings, terms))
    gather_where_short(held, terms, runs, codes, lists, candidates)
    finish(tree.leaves.codec, rows, queries, lists, out, np.empty((0, 0)))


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
def route(codec: Codec, tree: ClusterTree, codes: Array, checks: int) -> Array:
    """Each query's leaves, nearest centre first, until they hold `checks` points."""
    visits = new_visits(tree.leaves, len(codes), checks)
    _route_within(codec, tree, codes, Quota(checks, tree.leaves.sizes, 1.0, np.inf), visits)
    return visits


@stage
def _route_within(
    codec: Codec, tree: ClusterTree, codes: Array, quota: Quota, visits: Array
) -> None:
    queue = new_queue(len(tree.centres.points) * WIDTH)
    root_costs = np.empty((GROUP, tree.starts[1] * WIDTH), np.int32)
    _route(codec, tree, codes, quota, queue, root_costs, visits)


@inline
def _route(
    codec: Codec,
    tree: ClusterTree,
    codes: Array,
    quota: Quota,
    queue: PriorityQueue,
    root_costs: Array,
    visits: Array,
) -> None:
    centres, root_size = tree.centres, root_costs.shape[1]
    for query in range(len(codes)):
        if query % GROUP == 0:  # every query opens the root, so four do it at once
            for block in range(tree.starts[1]):
                tile = codec.score_block(centres, block, codes, group_from(query, len(codes)))
                for member in range(GROUP):
                    store(root_costs, member * root_size + block * WIDTH, tile[member])
        node = pushes = rank = checked = matched = 0
        while True:
            if node < 0:
                visits[query, rank] = ~node
                rank += 1
                checked, matched = (
                    checked + tree.leaves.sizes[~node],
                    matched + quota.matches[~node],
                )
                if matched * min(matched / quota.share, checked) >= np.float64(quota.checks) ** 2:
                    break
                if checked >= quota.most:
                    for at in range(rank):
                        visits[query, at] = -1
                    break
            else:
                for block in range(tree.starts[node], tree.starts[node + 1]):
                    if node == 0:
                        offers = load(root_costs, query % GROUP * root_size + block * WIDTH, WIDTH)
                    else:
                        offers = codec.score_block(
                            centres, block, codes, group_from(query, query + 1)
                        )[0]
                    pushes = push_block(queue, pushes, sortable(offers), header(centres, block, ID))
            cost, node = pop(queue, pushes)
            if cost >= FAR:
                break
