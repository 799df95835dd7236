"""A k-d tree for few dimensions, whose blocks hold the rows themselves.

Float32 costs give the order. Only where rounding may have swapped two of them are the points
measured in float64. Under cosine the blocks hold directions, so that takes the rows too.
"""

import math
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.bounds import EPSILON32
from annbench.kernels.codecs.codec import FAR, ID, TAIL, Codec, clipped, cost_value
from annbench.kernels.codecs.encoding import FLOAT_RANGE
from annbench.kernels.codecs.float32 import Float32
from annbench.kernels.codecs.subsample import lengths
from annbench.kernels.distances import (
    COSINE,
    MANHATTAN,
    StoredRows,
    stored_rows,
    true_distance,
    unit_factor,
)
from annbench.kernels.indexes.kd import KEY_SLACK, build_kd_forest, descend
from annbench.kernels.indexes.points import Points
from annbench.kernels.search.candidates import Candidates, cheapest, new_lists, offer_chosen
from annbench.kernels.search.heap import replace_farthest, sort_heap
from annbench.kernels.search.keys import EMPTY, LEAST, RUN, inserted, key_cost, key_row, sort
from annbench.kernels.search.priority_queue import PriorityQueue, new_queue, pop
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.held import Held
from annbench.kernels.simd.memory import Array, prefetch_range
from annbench.kernels.simd.scratch import empty, on_stack
from annbench.kernels.simd.tile import DIFFERENCES, SQUARED_DIFFERENCES, lone_sum, zeros
from annbench.kernels.simd.vector import (
    WIDTH,
    Vector,
    below,
    first_lane,
    from_bits,
    item,
    joined,
    lane,
    load,
    splat,
    store,
)
from annbench.plugin.protocol import TrainingSet

_TINY = 1e-10
"""Values that are not below this differ by enough for float32 to square the difference."""
_UNDERFLOW = 1e-35
_DIRECTION_ERROR = 5 * EPSILON32
_HELD = 16
"""So many keys stay sorted in registers. More are gathered in a buffer."""
_AHEAD = 2  # queries


class FloatTree(NamedTuple):
    metric: int
    nodes: Array
    root: int
    leaf_size: int
    blocks: Array  # (blocks, dimensions, WIDTH) int32; padding lies at infinity
    ids: Array  # (blocks, WIDTH)
    zero_is_exact: bool  # a cost of 0 cannot be beaten
    stored: StoredRows  # or no rows


class _Work(NamedTuple):
    queue: PriorityQueue
    lists: Candidates
    visited: Array  # a query's leaves
    run: Array
    distances: Array
    row: Array


def fits_floats(codec: Codec, vectors: Array) -> bool:
    """Whether float32 can take the distances of these rows as they are."""
    if not isinstance(codec, Float32) or codec.pca.kept or codec.scale > 1 / _TINY:
        return False
    if codec.metric == COSINE:
        return bool(vectors.any(axis=1).all())
    return bool(max(vectors.max(), -vectors.min()) < FLOAT_RANGE)


def build_float_tree(codec: Codec, train: TrainingSet, leaf_size: int) -> FloatTree:
    vectors, plain = train.vectors, codec.metric != COSINE
    rows = vectors if plain else vectors / lengths(vectors.astype(np.float64))[:, None]
    codes = np.pad(rows.astype(np.float32), ((0, 0), (0, TAIL))).view(np.int32)
    points = Points(codec, np.ascontiguousarray(codes), None, codec, train.seed, train.threads)
    nodes, [root], leaves = build_kd_forest(points, 1, leaf_size)
    blocks, ids = leaves.blocks.points, leaves.blocks.headers[:, ID].copy()
    blocks[:, 0][ids < 0] = FAR
    distinct = plain and not rows[np.abs(rows) < _TINY].any()
    stored = stored_rows(np.empty((0, 0), np.float32) if plain else vectors)
    size = int(leaves.sizes[0])
    return FloatTree(codec.metric, nodes, int(root), size, blocks, ids, distinct, stored)


@kernel
def search_floats(handle: Held, queries: Array, out: Array, _: Array, efforts: tuple[int]) -> None:
    """Visit each leaf whose cell is within reach, until they hold `checks` points."""
    scratch = on_stack()
    (tree,), (checks,), k = handle.index, efforts, out.shape[1]
    points, homes = empty(scratch, queries.shape, np.float32), empty(scratch, len(out), np.int64)
    row, run = empty(scratch, queries.shape[1], np.float32), empty(scratch, RUN, np.int64)
    distances = empty(scratch, k, np.float64)
    lists = new_lists(scratch, len(out), k + 1, True, 1, 0)
    visited, queue = empty(scratch, len(tree.nodes), np.int32), new_queue(scratch, len(tree.nodes))
    _search(
        tree, checks, queries, points, homes, _Work(queue, lists, visited, run, distances, row), out
    )


@inline
def _search(
    tree: FloatTree,
    checks: int,
    queries: Array,
    points: Array,
    homes: Array,
    work: _Work,
    out: Array,
) -> None:
    for query in range(len(out)):
        factor = unit_factor(queries[query]) if tree.metric == COSINE else 1.0
        for axis in range(points.shape[1]):
            points[query, axis] = clipped(queries[query, axis] * factor, 4 * FLOAT_RANGE)
    if len(out) > _AHEAD:
        _find_homes(tree, points, homes)
    for query in range(len(out)):
        if query + _AHEAD < len(out):
            _fetch_around(tree, ~homes[query + _AHEAD])
        margin = _UNDERFLOW
        for axis in range(points.shape[1]):  # a query that was clipped may be near to any point
            margin = margin if abs(points[query, axis]) < 2 * FLOAT_RANGE else np.inf
        leaves = _walk(tree, checks, points, query, margin, work)
        keys = work.lists.keys[query, : cheapest(work.lists, query, work.lists.length)]
        if work.lists.length > _HELD:
            sort(keys, work.run)
        if not _surely_in_order(tree, keys, margin, out[query]):
            last = np.float64(key_cost(keys[-1])) if len(keys) > out.shape[1] else np.inf
            limit = _rivals_cost(tree, last, margin)
            _measure(tree, work.visited[:leaves], points, queries, query, limit, work, out[query])


@inline
def _find_homes(tree: FloatTree, points: Array, homes: Array) -> None:
    """All queries go down together, so that their waits for nodes overlap. A leaf is ~home."""
    for query in range(len(homes)):
        homes[query] = tree.root
    going = len(homes)
    while going:
        going = 0
        for query in range(len(homes)):
            if homes[query] >= 0:
                node = tree.nodes[np.uint64(homes[query])]
                left, right, going = node.left, node.right, going + 1
                value = item(points, query * points.shape[1] + node.axis)
                homes[query] = left if value < node.cut else right


@inline
def _blocks_of(tree: FloatTree, leaf: int) -> tuple[int, int]:
    count = (tree.leaf_size + WIDTH - 1) // WIDTH
    return leaf * count, min((leaf + 1) * count, len(tree.blocks))


@inline
def _fetch_around(tree: FloatTree, leaf: int) -> None:
    """The first points of a leaf, and those on either side."""
    first, size = _blocks_of(tree, leaf)[0] * WIDTH - 32, tree.blocks.shape[1]
    prefetch_range(tree.blocks, first * size, (first + 96) * size)
    prefetch_range(tree.ids, first, first + 96)


@inline
def _costs(tree: FloatTree, block: int, points: Array, query: int) -> Vector:
    if tree.metric == MANHATTAN:
        return lone_sum(DIFFERENCES, tree.blocks, block, points, query, zeros()[0])
    return lone_sum(SQUARED_DIFFERENCES, tree.blocks, block, points, query, zeros()[0])


@inline
def _rivals_cost(tree: FloatTree, cost: float, margin: float) -> float:
    """A point that costs this much is surely farther than one that has `cost`."""
    if tree.metric == COSINE:
        cost = (math.sqrt(cost) + _DIRECTION_ERROR) ** 2
    dimensions: int = tree.blocks.shape[1]
    return cost * (1 + 2 * (dimensions + 8) * EPSILON32) + margin


@inline
def _walk(
    tree: FloatTree, checks: int, points: Array, query: int, margin: float, work: _Work
) -> int:
    """Fill the query's list. Returns the number of leaves visited."""
    lists, queue, squared = work.lists, work.queue, tree.metric != MANHATTAN
    held, last = splat(EMPTY, _HELD), np.float32(np.inf)
    node, gap, pushes, limit, leaves = tree.root, 0.0, 0, np.inf, 0
    while gap <= limit:
        leaf, pushes = descend(tree.nodes, node, gap, limit, points[query], queue, pushes, squared)
        work.visited[leaves], leaves = leaf, leaves + 1
        checks -= tree.leaf_size * (leaf < len(tree.nodes) - 1)  # the last may hold but one point
        first, stop = _blocks_of(tree, leaf)
        for block in range(first, stop):
            costs = _costs(tree, block, points, query)
            mask, ids = below(costs, splat(last, WIDTH)), load(tree.ids, block * WIDTH, WIDTH)
            if mask and lists.length > _HELD:
                offer_chosen(lists, query, costs, ids, mask)
                last = item(lists.limits, query)
            elif mask:
                store(work.run, 0, joined(costs, ids))
                while mask:
                    key, mask = item(work.run, first_lane(mask)), mask & (mask - 1)
                    held = inserted(splat(LEAST, _HELD), held, splat(key, _HELD))
                last = key_cost(lane(held, lists.length - 1))
        if not pushes or checks <= 0:
            break
        least, node = pop(queue, pushes)
        if least >= FAR or (last == 0 and tree.zero_is_exact):
            break
        gap = np.float64(cost_value(least))
        limit = KEY_SLACK * _rivals_cost(tree, np.float64(last), margin)
    if lists.length <= _HELD:
        store(lists.keys, query * lists.keys.shape[1], held)
        lists.counts[query] = lists.length * (last < np.inf)
    return leaves


@inline
def _surely_in_order(tree: FloatTree, keys: Array, margin: float, ids: Array) -> bool:
    """If rounding cannot have swapped any two of the keys, write their rows to `ids`."""
    if len(keys) <= len(ids):
        return False
    doubts = 0
    for rank in range(len(ids)):
        nearer, farther = np.float64(key_cost(item(keys, rank))), key_cost(item(keys, rank + 1))
        doubts += bool(farther < _rivals_cost(tree, nearer, margin))
        ids[rank] = key_row(item(keys, rank))
    return doubts == 0


@inline
def _measure(
    tree: FloatTree,
    leaves: Array,
    points: Array,
    queries: Array,
    query: int,
    limit: float,
    work: _Work,
    ids: Array,
) -> None:
    """Among the points of these leaves that cost less than `limit`."""
    distances, row = work.distances, work.row
    for rank in range(len(ids)):
        distances[rank], ids[rank] = np.inf, -1
    for leaf in leaves:
        first, stop = _blocks_of(tree, leaf)
        for block in range(first, stop):
            mask = below(_costs(tree, block, points, query), splat(np.float32(limit), WIDTH))
            while mask:
                slot, mask = first_lane(mask), mask & (mask - 1)
                for axis in range(len(row)):
                    row[axis] = (
                        tree.stored.floats[tree.ids[block, slot], axis]
                        if tree.metric == COSINE
                        else from_bits(tree.blocks[block, axis, slot])
                    )
                distance = true_distance(tree.metric, row, queries[query])
                if distance < distances[0]:
                    replace_farthest(distances, ids, len(ids), distance, tree.ids[block, slot])
    sort_heap(distances, ids, len(ids))
