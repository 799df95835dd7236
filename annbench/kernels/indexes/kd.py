"""K-d trees over codes, one plain or several randomised: building them, and walking down."""

from typing import NamedTuple

import numpy as np

from annbench._util.threads import each
from annbench.kernels.codecs.codec import Codec, float_cost
from annbench.kernels.indexes.points import Points
from annbench.kernels.search.keys import key_cost, key_row, make_key, select
from annbench.kernels.search.leaves import Leaves, make_leaves
from annbench.kernels.search.priority_queue import PriorityQueue, push
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.vector import prefetch

NODE = np.dtype(
    [
        ("axis", np.int32),
        ("cut", np.float32),
        ("low", np.float32),  # the node's cell along `axis`
        ("high", np.float32),
        ("left", np.int32),  # a node, or ~leaf
        ("right", np.int32),
    ]
)
KEY_SLACK = 1 + 1e-4  # covers float32 rounding of the keys along the deepest path
_SAMPLE = 48  # points from which a node estimates its variances
_AHEAD = 24
_CHOICES = 5  # a randomised tree cuts one of this many widest axes


class KdTrees(NamedTuple):
    nodes: Array
    roots: Array
    leaves: Leaves


def build_kd_forest(points: Points, trees: int, leaf_size: int) -> KdTrees:
    """Cuts fall near the median and on whole leaves, so every leaf but a tree's last is full."""
    codec, codes, corrections, leaf_codec, seed, threads = points
    count = len(codes)
    leaf_size = min(leaf_size, count)
    leaves = -(-count // leaf_size)
    nodes, rows = np.empty((trees, leaves), NODE), np.empty((trees, count), np.int64)

    def grow(tree: int) -> None:
        random = np.random.default_rng([seed, tree])
        picks = random.integers(_CHOICES if trees > 1 else 1, size=leaves)
        rows[tree] = np.arange(count)
        _grow(codec, codes, leaf_size, picks, tree * leaves, rows[tree], nodes[tree])

    each(grow, range(trees), threads)
    sizes = np.tile(np.diff([*range(0, count, leaf_size), count]), trees)
    roots = np.arange(trees) * leaves
    packed = make_leaves(leaf_codec, codes, rows.ravel(), sizes, corrections, threads)
    return KdTrees(nodes.ravel(), roots if leaves > 1 else ~roots, packed)


@kernel
def _grow(
    codec: Codec, codes: Array, leaf_size: int, picks: Array, base: int, keys: Array, nodes: Array
) -> None:
    """Put the rows in `keys` in leaf order. Nodes and leaves are numbered from `base`."""
    spans = np.empty((len(nodes), 3), np.int64)  # a node's first leaf, end of leaves and parent
    work = np.empty((3, codec.axes()), np.float32)
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, len(nodes), -1
    for index in range(len(nodes) - 1):  # in preorder: a left child follows its parent
        first, stop, node = spans[index, 0], spans[index, 1], nodes[index]
        middle = (first + stop) // 2
        part, split = keys[first * leaf_size : stop * leaf_size], (middle - first) * leaf_size
        node.axis = _wide_axis(codec, codes, part, picks[index], work)
        word = node.axis * codec.words // codec.axes()
        for at in range(len(part)):
            ahead = key_row(part[min(at + _AHEAD, len(part) - 1)]) * codes.shape[1]
            prefetch(codes, ahead + word)
            prefetch(codes, ahead + codes.shape[1] - 1)
            row = key_row(part[at])
            part[at] = make_key(codec.coordinate(codes, row, node.axis), row)
        select(part, split)
        node.cut = key_cost(part[split])
        node.low, node.high = _cell(nodes, spans, index)
        node.left = _child(spans, index + 1, first, middle, index, base)
        node.right = _child(spans, index + middle - first, middle, stop, index, base)
    for at in range(len(keys)):
        keys[at] = key_row(keys[at])


@inline
def _child(spans: Array, index: int, first: int, stop: int, parent: int, base: int) -> int:
    if stop - first == 1:
        return ~(base + first)
    spans[index, 0], spans[index, 1], spans[index, 2] = first, stop, parent
    return base + index


@inline
def _cell(nodes: Array, spans: Array, index: int) -> tuple[float, float]:
    """The extent of a node's cell along its own axis, from its ancestors' cuts."""
    low, high, parent = -np.inf, np.inf, spans[index, 2]
    while parent >= 0:
        if nodes[parent].axis == nodes[index].axis:
            if spans[index, 0] < (spans[parent, 0] + spans[parent, 1]) // 2:
                high = min(high, nodes[parent].cut)
            else:
                low = max(low, nodes[parent].cut)
        parent = spans[parent, 2]
    return low, high


@inline
def _wide_axis(codec: Codec, codes: Array, keys: Array, rank: int, work: Array) -> int:
    """The axis with the `rank`-th largest variance."""
    point, means, spreads = work[0], work[1], work[2]
    for axis in range(len(point)):
        means[axis] = spreads[axis] = 0
    size = min(len(keys), _SAMPLE)
    for seen in range(size):
        codec.decode(codes[key_row(keys[seen * len(keys) // size])], point)
        weight = np.float32(1 / (seen + 1))
        for axis in range(len(point)):
            gap = point[axis] - means[axis]
            means[axis] += gap * weight
            spreads[axis] += gap * (point[axis] - means[axis])
    chosen, widest = 0, -1.0
    for _ in range(rank + 1):
        best = 0
        for axis in range(len(point)):
            best = axis if spreads[axis] > spreads[best] else best
        widest = max(widest, spreads[best])
        if spreads[best] >= widest / 4:  # in few dimensions the runners-up may be nearly flat
            chosen = best
        spreads[best] = -1
    return chosen


@inline
def descend(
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
