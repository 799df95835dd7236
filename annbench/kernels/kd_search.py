"""Searching k-d trees best bin first: a branch's key is its cell's squared coded distance."""

import numpy as np

from annbench.kernels.batches import Handle
from annbench.kernels.bounds import reach
from annbench.kernels.compiling import inline, kernel
from annbench.kernels.frontier import Frontier, new_frontier, pop, push
from annbench.kernels.kd import KdForest
from annbench.kernels.leaves import new_visits, scan_leaf, scan_visits
from annbench.kernels.memory import Array
from annbench.kernels.nearest import sort_heap
from annbench.kernels.panels import FAR, cost_value, float_cost
from annbench.kernels.rerank import rerank
from annbench.kernels.shortlist import new_shortlists
from annbench.kernels.sifting import (
    Points,
    Progress,
    begin,
    first_look,
    look_length,
    settle,
    sift_panels,
)
from annbench.kernels.space import axis_count, decode, encode_queries
from annbench.kernels.tile import group_from

_KEY_SLACK = 1 + 1e-4  # covers float32 rounding of the keys along the deepest path


@inline
def _descend(
    nodes: Array, node: int, key: float, limit: float, query: Array, frontier: Frontier, pushes: int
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
            pushes = push(frontier, pushes, float_cost(far_key), far)
    return ~node, pushes


@kernel
def search_forest(handle: Handle, queries: Array, out: Array, checks: int, candidates: int) -> None:
    """Approximate: visit leaves of all trees from one queue until they hold `checks` points."""
    space, forest, rows = handle.index
    codes = encode_queries(space, queries).codes
    visits = new_visits(forest.leaves, len(codes), checks)
    frontier, point = new_frontier(len(forest.nodes)), np.empty(axis_count(space), np.float32)
    for query in range(len(codes)):
        decode(space.in_bytes, codes[query], point)
        _route(forest, point, checks, frontier, visits[query])
    lists = scan_visits(space.in_bytes, forest.leaves, codes, visits, candidates)
    rerank(rows, queries, lists, candidates, out)


@inline
def _route(forest: KdForest, point: Array, checks: int, frontier: Frontier, visits: Array) -> None:
    pushes = 0
    for tree in range(len(forest.roots)):
        pushes = push(frontier, pushes, float_cost(0.0), forest.roots[tree])
    for rank in range(len(visits)):
        cost, node = pop(frontier, pushes)
        if checks <= 0 or cost >= FAR:
            break
        visits[rank], pushes = _descend(
            forest.nodes, node, np.float64(cost_value(cost)), np.inf, point, frontier, pushes
        )
        checks -= forest.leaves.sizes[visits[rank]]


@kernel
def search_tree(handle: Handle, queries: Array, out: Array, checks: int) -> None:
    """Visit each leaf whose cell is within reach, until they hold `checks` points."""
    points, tree = handle.index
    progress = begin(points, queries, out)
    lists = new_shortlists(len(queries), look_length(progress))
    frontier = new_frontier(len(tree.nodes))
    point = np.empty(axis_count(points.coarse.space), np.float32)
    _search_tree(points, tree, checks, progress, frontier, point, lists)


@inline
def _search_tree(
    points: Points,
    tree: KdForest,
    checks: int,
    progress: Progress,
    frontier: Frontier,
    point: Array,
    lists: Array,
) -> None:
    panels, starts = tree.leaves.panels, tree.leaves.starts
    space, limits, (distances, ids) = points.coarse.space, progress.coarse, progress.nearest
    for query in range(len(ids)):
        decode(space.in_bytes, limits.codes[query], point)
        pushes, limit = push(frontier, 0, float_cost(0.0), tree.roots[0]), np.inf
        checked = 0
        while checked < checks and limits.costs[query] > -FAR:
            cost, node = pop(frontier, pushes)
            key = np.float64(cost_value(cost))
            if cost >= FAR or key > limit:
                break
            leaf, pushes = _descend(tree.nodes, node, key, limit, point, frontier, pushes)
            if checked == 0:
                scan_leaf(space.in_bytes, tree.leaves, leaf, limits.codes, query, lists)
                first_look(points, progress, query, lists)
            checked += tree.leaves.sizes[leaf]
            alone = group_from(query, query + 1)
            sift_panels(points, panels, starts[leaf], starts[leaf + 1], progress, alone, 1)
            settle(points, progress)
            limit = _KEY_SLACK * reach(space, limits, query, distances[query, 0]) ** 2
        sort_heap(distances[query], ids[query], ids.shape[1])
