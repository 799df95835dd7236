"""Searching k-d trees best bin first, by each cell's coded distance (squared for L2)."""

import numpy as np

from annbench.kernels.codecs.bounds import radius
from annbench.kernels.codecs.codec import FAR, HEADER, ID, cost_value, float_cost, id_at
from annbench.kernels.codecs.encoding import encode_queries
from annbench.kernels.distances import COSINE, MANHATTAN
from annbench.kernels.indexes.kd import KEY_SLACK, KdTrees, descend
from annbench.kernels.search.candidates import Candidates, new_candidates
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
from annbench.kernels.search.refine import finish
from annbench.kernels.search.selectors import EVERYTHING
from annbench.kernels.search.visited import forget, new_visited, visit
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.held import Held
from annbench.kernels.simd.memory import Array, prefetch_range
from annbench.kernels.simd.scratch import empty, on_stack
from annbench.kernels.simd.tile import group_from
from annbench.kernels.simd.vector import (
    WIDTH,
)


@kernel
def search_forest(
    handle: Held, queries: Array, out: Array, distances: Array, efforts: tuple[int, int]
) -> None:
    """Approximate: visit leaves of all trees from one queue, until `checks` different points."""
    scratch = on_stack()
    (codec, forest, rows), (checks, candidates) = handle.index, efforts
    codes, leaves = encode_queries(scratch, codec, queries).codes, forest.leaves
    visits = new_visits(scratch, leaves, len(codes), checks * leaves.copies)
    queue, point = new_queue(scratch, len(forest.nodes)), empty(scratch, codec.axes(), np.float32)
    visited = new_visited(scratch, leaves.rows * (leaves.copies > 1))
    for query in range(len(codes)):
        codec.decode(codes[query], point)
        _route(forest, point, min(checks, leaves.rows), queue, visited, visits[query])
    lists = scan_visits(scratch, leaves, codes, visits, candidates, EVERYTHING)
    finish(scratch, rows, queries, lists, out, distances)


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
        leaf, pushes = descend(forest.nodes, node, key, np.inf, point, queue, pushes, True)
        new = _new_points(forest.leaves, leaf, visited)
        if new:
            visits[rank], rank, checks = leaf, rank + 1, checks - new


@inline
def _new_points(leaves: Leaves, leaf: int, visited: Array) -> int:
    if leaves.copies == 1:
        return int(leaves.sizes[leaf])
    first, stop = leaves.starts[leaf], leaves.starts[leaf + 1]
    headers = leaves.blocks.headers
    # Each block's ids lie in a cache line of their own. Asked for together, they come together.
    for block in range(first, stop):
        ids = (HEADER * block + ID) * WIDTH
        prefetch_range(headers, ids, ids + WIDTH)
    whole_blocks, rest = divmod(leaves.sizes[leaf], WIDTH)
    new = 0
    for block in range(first, first + whole_blocks):
        for slot in range(WIDTH):
            new += visit(visited, id_at(leaves.blocks, block, slot))
    for slot in range(rest):
        new += visit(visited, id_at(leaves.blocks, stop - 1, slot))
    return new


@kernel
def search_tree(handle: Held, queries: Array, out: Array, _: Array, efforts: tuple[int]) -> None:
    """Visit each leaf whose cell is within reach, until they hold `checks` points."""
    scratch = on_stack()
    (points, tree), (checks,) = handle.index, efforts
    batch = begin(scratch, points, queries, out, empty(scratch, 0, np.bool_))
    lists = new_candidates(scratch, len(queries), seed_count(batch))
    queue = new_queue(scratch, len(tree.nodes))
    point = empty(scratch, points.coarse.codec.axes(), np.float32)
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
    squared = codec.metric != MANHATTAN
    for query in range(len(ids)):
        codec.decode(limits.codes[query], point)
        pushes, limit = push(queue, 0, float_cost(0.0), tree.roots[0]), np.inf
        checked, least = 0, -np.inf if codec.metric == COSINE else 0.0
        while checked < checks and distances[query, 0] > least:
            cost, node = pop(queue, pushes)
            key = np.float64(cost_value(cost))
            if cost >= FAR or key > limit:
                break
            leaf, pushes = descend(tree.nodes, node, key, limit, point, queue, pushes, squared)
            if checked == 0:
                scan_leaf(tree.leaves, leaf, limits.codes, query, lists)
                seed_thresholds(points, batch, query, lists)
            checked += tree.leaves.sizes[leaf]
            alone = group_from(query, query + 1)
            filter_blocks(points, blocks, starts[leaf], starts[leaf + 1], batch, alone, 1)
            refine_queued(points, batch)
            limit = radius(points.coarse, limits, query, distances[query, 0])
            limit *= KEY_SLACK * (limit if squared else 1.0)
        sort_heap(distances[query], ids[query], ids.shape[1])
