"""Searching k-d trees best bin first: a branch's key is its cell's squared coded distance."""

import numpy as np

from annbench.kernels.codecs.bounds import radius
from annbench.kernels.codecs.codec import FAR, cost_value, float_cost, id_at
from annbench.kernels.codecs.encoding import encode_queries
from annbench.kernels.distances import EUCLIDEAN
from annbench.kernels.indexes.kd import KdTrees
from annbench.kernels.search.batches import Held
from annbench.kernels.search.candidates import Candidates, candidate_rows, new_candidates
from annbench.kernels.search.filter_refine import (
    Batch,
    ExactStore,
    begin,
    filter_blocks,
    refine_queued,
    seed_count,
    seed_thresholds,
)
from annbench.kernels.search.heap import sort_heap
from annbench.kernels.search.leaves import Leaves, new_visits, scan_leaf, scan_visits
from annbench.kernels.search.priority_queue import PriorityQueue, new_queue, pop, push
from annbench.kernels.search.refine import refine
from annbench.kernels.search.visited import forget, new_visited, visit
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, plain_int
from annbench.kernels.simd.tile import group_from
from annbench.kernels.simd.vector import WIDTH

_KEY_SLACK = 1 + 1e-4  # covers float32 rounding of the keys along the deepest path


@inline
def _descend(
    nodes: Array,
    node: int,
    key: float,
    limit: float,
    query: Array,
    queue: PriorityQueue,
    pushes: int,
) -> tuple[int, int]:
    """Walk to a leaf, queueing each far side within `limit`. Returns the leaf and `pushes`."""
    while node >= 0:
        branch = nodes[node]
        value = query[branch.axis]
        gap = value - branch.cut
        # The far cell's gap along this axis replaces this cell's: the key stays a lower bound.
        outside = max(branch.low - value, value - branch.high, np.float32(0))
        far_key = key + (gap * gap - outside * outside)
        node, far = (branch.left, branch.right) if gap < 0 else (branch.right, branch.left)
        if far_key <= limit:
            pushes = push(queue, pushes, float_cost(far_key), far)
    return ~node, pushes


@kernel
def search_forest(handle: Held, queries: Array, out: Array, checks: int, candidates: int) -> None:
    """Approximate: visit leaves of all trees from one queue, until `checks` different points."""
    codec, forest, rows = handle.index
    codes, leaves = encode_queries(codec, queries).codes, forest.leaves
    visits = new_visits(leaves, len(codes), checks * leaves.copies)
    queue, point = new_queue(len(forest.nodes)), np.empty(codec.axes(), np.float32)
    visited = new_visited(leaves.rows * (leaves.copies > 1))
    for query in range(len(codes)):
        codec.decode(codes[query], point)
        _route(forest, point, min(checks, leaves.rows), queue, visited, visits[query])
    lists = scan_visits(codec, leaves, codes, visits, candidates)
    refine(rows, queries, candidate_rows(lists, candidates), out)


@inline
def _route(
    forest: KdTrees, point: Array, checks: int, queue: PriorityQueue, visited: Array, visits: Array
) -> None:
    pushes = rank = 0
    forget(visited)
    for tree in range(len(forest.roots)):
        pushes = push(queue, pushes, float_cost(0.0), forest.roots[tree])
    while checks > 0 and rank < len(visits):
        cost, node = pop(queue, pushes)
        if cost >= FAR:
            break
        key = np.float64(cost_value(cost))
        leaf, pushes = _descend(forest.nodes, node, key, np.inf, point, queue, pushes)
        new = _new_points(forest.leaves, leaf, visited)
        if new:
            visits[rank], rank, checks = leaf, rank + 1, checks - new


@inline
def _new_points(leaves: Leaves, leaf: int, visited: Array) -> int:
    if leaves.copies == 1:
        return int(leaves.sizes[leaf])
    new = 0
    for slot in range(leaves.sizes[leaf]):
        block = leaves.starts[leaf] + slot // WIDTH
        new += visit(visited, id_at(leaves.blocks, block, slot % WIDTH))
    return new


@kernel
def search_tree(handle: Held, queries: Array, out: Array, checks: int) -> None:
    """Visit each leaf whose cell is within reach, until they hold `checks` points."""
    points, tree = handle.index
    batch = begin(points, queries, out)
    lists = new_candidates(len(queries), seed_count(batch), plain_int(0))
    queue = new_queue(len(tree.nodes))
    point = np.empty(points.coarse.codec.axes(), np.float32)
    _search_tree(points, tree, checks, batch, queue, point, lists)


@inline
def _search_tree(
    points: ExactStore,
    tree: KdTrees,
    checks: int,
    batch: Batch,
    queue: PriorityQueue,
    point: Array,
    lists: Candidates,
) -> None:
    blocks, starts = tree.leaves.blocks, tree.leaves.starts
    codec, limits, (distances, ids) = points.coarse.codec, batch.coarse, batch.nearest
    for query in range(len(ids)):
        codec.decode(limits.codes[query], point)
        pushes, limit = push(queue, 0, float_cost(0.0), tree.roots[0]), np.inf
        checked, least = 0, 0.0 if codec.metric == EUCLIDEAN else -np.inf
        while checked < checks and distances[query, 0] > least:
            cost, node = pop(queue, pushes)
            key = np.float64(cost_value(cost))
            if cost >= FAR or key > limit:
                break
            leaf, pushes = _descend(tree.nodes, node, key, limit, point, queue, pushes)
            if checked == 0:
                scan_leaf(codec, tree.leaves, leaf, limits.codes, query, lists)
                seed_thresholds(points, batch, query, lists)
            checked += tree.leaves.sizes[leaf]
            alone = group_from(query, query + 1)
            filter_blocks(points, blocks, starts[leaf], starts[leaf + 1], batch, alone, 1)
            refine_queued(points, batch)
            limit = _KEY_SLACK * radius(points.coarse, limits, query, distances[query, 0]) ** 2
        sort_heap(distances[query], ids[query], ids.shape[1])
