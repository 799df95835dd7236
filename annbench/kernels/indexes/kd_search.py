"""Searching k-d trees best bin first, by each cell's coded distance (squared for L2)."""

import math

import numpy as np

from annbench.kernels.codecs.bounds import EPSILON32, radius
from annbench.kernels.codecs.codec import FAR, HEADER, Codec, cost_value, float_cost, id_at
from annbench.kernels.codecs.encoding import encode_queries
from annbench.kernels.distances import COSINE, MANHATTAN
from annbench.kernels.indexes.kd import KdTrees
from annbench.kernels.search.batches import Held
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
from annbench.kernels.search.keys import EMPTY, KEY_LANES, insert, key_cost, key_row, make_key
from annbench.kernels.search.leaves import Leaves, new_visits, scan_leaf, scan_visits
from annbench.kernels.search.priority_queue import PriorityQueue, new_queue, pop, push
from annbench.kernels.search.refine import finish
from annbench.kernels.search.selectors import EVERYTHING
from annbench.kernels.search.visited import forget, new_visited, visit
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, prefetch_range, round_up
from annbench.kernels.simd.scratch import empty, on_stack
from annbench.kernels.simd.tile import group_from
from annbench.kernels.simd.vector import (
    WIDTH,
    Vector,
    below,
    equal,
    first_lane,
    from_bits,
    lane,
    less,
    ones_in,
    splat,
)

_AHEAD = 2  # queries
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
    squared: bool,
) -> tuple[int, int]:
    """Walk to a leaf, queueing each far side within `limit`. Returns the leaf and `pushes`."""
    while node >= 0:
        branch = nodes[node]
        value = query[branch.axis]
        gap = value - branch.cut
        # The far cell's gap along this axis replaces this cell's: the key stays a lower bound.
        outside = max(branch.low - value, value - branch.high, np.float32(0))
        far_key = key + (gap * gap - outside * outside if squared else abs(gap) - outside)
        node, far = (branch.left, branch.right) if gap < 0 else (branch.right, branch.left)
        if far_key <= limit:
            pushes = push(queue, pushes, float_cost(far_key), far)
    return ~node, pushes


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
    finish(scratch, leaves.codec, rows, queries, lists, out, distances)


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
        leaf, pushes = _descend(forest.nodes, node, key, np.inf, point, queue, pushes, True)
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
def search_tree(handle: Held, queries: Array, out: Array, _: Array, efforts: tuple[int]) -> None:
    """Visit each leaf whose cell is within reach, until they hold `checks` points."""
    scratch = on_stack()
    (points, tree), (checks,) = handle.index, efforts
    batch = begin(scratch, points, queries, out, empty(scratch, 0, np.bool_))
    lists = new_candidates(scratch, len(queries), seed_count(batch))
    queue = new_queue(scratch, len(tree.nodes))
    point = empty(scratch, points.coarse.codec.axes(), np.float32)
    keys = empty(scratch, round_up(out.shape[1] + 1, WIDTH), np.int64)
    homes = empty(scratch, len(queries) * (len(queries) > _AHEAD), np.int64)
    _find_homes(tree, points.coarse.codec, batch.coarse.codes, homes)
    _search_tree(points, tree, checks, batch, queue, point, lists, keys, homes)


@inline
def _find_homes(tree: KdTrees, codec: Codec, codes: Array, homes: Array) -> None:
    """All queries go down together, so that their waits for nodes overlap. A leaf is ~home."""
    for query in range(len(homes)):
        homes[query] = tree.roots[0]
    going = len(homes)
    while going:
        going = 0
        for query in range(len(homes)):
            if homes[query] >= 0:
                node = tree.nodes[homes[query]]
                left, right, going = node.left, node.right, going + 1
                homes[query] = (
                    left if codec.coordinate(codes, query, node.axis) < node.cut else right
                )


@inline
def _fetch_around(leaves: Leaves, leaf: int) -> None:
    """The first blocks of a leaf, and of those beside it."""
    (points, headers), size = leaves.blocks, leaves.blocks.points.shape[1] * WIDTH
    first, stop = leaves.starts[leaf] - 1, leaves.starts[leaf] + 2
    prefetch_range(points, first * size, stop * size)
    prefetch_range(headers, first * HEADER * WIDTH, stop * HEADER * WIDTH)


@inline
def _search_tree(
    points: ExactStore,
    tree: KdTrees,
    checks: int,
    batch: Batch,
    queue: PriorityQueue,
    point: Array,
    lists: Candidates,
    keys: Array,
    homes: Array,
) -> None:
    blocks, starts = tree.leaves.blocks, tree.leaves.starts
    codec, limits, (distances, ids) = points.coarse.codec, batch.coarse, batch.nearest
    squared, failures = codec.metric != MANHATTAN, 0
    precise = codec.axes() == codec.words and not codec.pca.kept and batch.repeats and squared
    for query in range(len(ids)):
        codec.decode(limits.codes[query], point)
        if precise and query + _AHEAD < len(homes):
            _fetch_around(tree.leaves, ~homes[query + _AHEAD])
        if precise and 2 * failures <= query + 8:
            _nearest_by_codes(tree, checks, limits.codes, query, point, queue, keys, ids.shape[1])
            if _surely_in_order(codec, keys, limits.terms[query, 1], ids[query]):
                continue
            failures += 1
        pushes, limit = push(queue, 0, float_cost(0.0), tree.roots[0]), np.inf
        checked, least = 0, -np.inf if codec.metric == COSINE else 0.0
        while checked < checks and distances[query, 0] > least:
            cost, node = pop(queue, pushes)
            key = np.float64(cost_value(cost))
            if cost >= FAR or key > limit:
                break
            leaf, pushes = _descend(tree.nodes, node, key, limit, point, queue, pushes, squared)
            if checked == 0:
                scan_leaf(tree.leaves, leaf, limits.codes, query, lists)
                seed_thresholds(points, batch, query, lists)
            checked += tree.leaves.sizes[leaf]
            alone = group_from(query, query + 1)
            filter_blocks(points, blocks, starts[leaf], starts[leaf + 1], batch, alone, 1)
            refine_queued(points, batch)
            limit = radius(points.coarse, limits, query, distances[query, 0])
            limit *= _KEY_SLACK * (limit if squared else 1.0)
        sort_heap(distances[query], ids[query], ids.shape[1])


@inline
def _nearest_by_codes(
    tree: KdTrees,
    checks: int,
    codes: Array,
    query: int,
    point: Array,
    queue: PriorityQueue,
    keys: Array,
    k: int,
) -> None:
    """Bring the k + 1 cheapest points to the front of `keys`, without reading any row."""
    leaves, alone = tree.leaves, group_from(query, query + 1)
    for rank in range(len(keys)):
        keys[rank] = EMPTY
    node, key, pushes, limit = tree.roots[0], 0.0, 0, np.inf
    while checks > 0 and key <= limit:
        leaf, pushes = _descend(tree.nodes, node, key, limit, point, queue, pushes, True)
        for block in range(leaves.starts[leaf], leaves.starts[leaf + 1]):
            costs = leaves.codec.score_block(leaves.blocks, block, codes, alone)[0]
            mask = below(costs, splat(key_cost(keys[k]), WIDTH))
            is_first = keys[0] == EMPTY
            while mask:
                slot, mask = first_lane(mask), mask & (mask - 1)
                cost, row = lane(costs, slot), id_at(leaves.blocks, block, slot)
                if is_first:  # all pass, and counting their ranks need not wait as inserting does
                    keys[_rank(costs, splat(cost, WIDTH), slot)] = make_key(from_bits(cost), row)
                else:
                    insert(keys, 0, round_up(k + 1, KEY_LANES), make_key(from_bits(cost), row))
        if not pushes:
            return
        (least, node), checks = pop(queue, pushes), checks - leaves.sizes[leaf]
        if least >= FAR:
            return
        key, limit = np.float64(cost_value(least)), float(2 * _KEY_SLACK * key_cost(keys[k]))


@inline
def _rank(costs: Vector, own: Vector, slot: int) -> int:
    """Among costs that are not negative, and so sort as their bits. Ties go by slot."""
    return int(ones_in(less(costs, own) | equal(costs, own) & (1 << slot) - 1))


@inline
def _surely_in_order(codec: Codec, keys: Array, margin: float, ids: Array) -> bool:
    """If rounding cannot have swapped any two of the keys, write their rows to `ids`."""
    share, doubts, nearer = (codec.words + 16) * EPSILON32, 0, math.sqrt(2 * key_cost(keys[0]))
    for rank in range(len(ids)):
        farther = math.sqrt(2 * key_cost(keys[rank + 1]))
        doubts += not (1 - share) * farther - (1 + share) * nearer > 2 * margin
        nearer = farther
    for rank in range(len(ids) * (doubts == 0)):
        ids[rank] = key_row(keys[rank])
    return doubts == 0
