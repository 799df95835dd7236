"""A tree made by recursive k-means."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.codec import ID, Blocks, Codec
from annbench.kernels.distances import EUCLIDEAN, IP
from annbench.kernels.indexes.kmeans import cluster, nearest_centres, second_centres
from annbench.kernels.indexes.points import Points
from annbench.kernels.search.leaves import Leaves, make_leaves
from annbench.kernels.simd.compiling import kernel
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import WIDTH

_OVERSIZE = 4
"""A cluster of more than this many times the wanted size of a leaf is split again."""
_REACH = 1.5
_WIDTH_WEIGHT = 0.45
_POINTS_AT_ONCE = 8192


class ClusterTree(NamedTuple):
    centres: Blocks  # the id of a centre is its node, or ~leaf
    starts: Array  # (nodes + 1,) each node's first block of centres; the root is node 0
    leaves: Leaves
    means: Array  # the code of each leaf's centre
    leanings: Array  # what each adds to its costs
    born: Array  # each leaf's size when it was made; 0 once it is dissolved


class Shape(NamedTuple):
    branching: int
    iterations: int
    leaf_size: int
    spill: bool  # each point also lies in a second leaf of the same parent


def build_kmeans_tree(points: Points, shape: Shape) -> ClusterTree:
    codec, codes, corrections, leaf_codec, seed, threads = points
    random, plain = np.random.default_rng(seed), codec._replace(metric=EUCLIDEAN)
    # A node's own points shape it. Its spilled points just follow them down.
    waiting = deque([(np.arange(len(codes), dtype=np.int32), np.arange(0, dtype=np.int32))])
    leaves: list[Array] = []
    centres: list[Array] = []
    children, spreads = [], []
    while waiting:
        own, spilled = waiting.popleft()
        node_centres, clusters = _split(plain, codes, own, spilled, shape, random, threads)
        ids = []
        for members, visitors in clusters:
            if len(members) > _OVERSIZE * shape.leaf_size and len(clusters) > 1:
                waiting.append((members, visitors))
                ids.append(len(centres) + len(waiting))
            else:
                ids.append(~len(leaves))
                leaves.append(np.concatenate([members, visitors]))
        centres.append(node_centres)
        own_members = [members for members, _ in clusters]
        spreads.append(spreads_of(plain, codes, own_members, node_centres, threads))
        children.append(ids)
    firsts = np.cumsum([0] + [len(ids) for ids in children])
    slots = [padded(np.arange(a, b)) for a, b in pairwise(firsts)]
    if len(leaves) <= shape.branching:  # a leaf's own centre says more of it than its parent's
        slots = [padded(np.flatnonzero(np.concatenate(children) < 0))]
    means, leanings = np.concatenate(centres), leanings_of(codec, np.concatenate(spreads))
    blocks, of_leaves = (
        pack(codec, means, np.concatenate(slots), leanings),
        np.concatenate(children) < 0,
    )
    blocks.headers[:, ID] = np.concatenate(children)[blocks.headers[:, ID]]
    starts = np.cumsum([0] + [len(node) // WIDTH for node in slots])
    rows, sizes = np.concatenate(leaves), np.array([len(leaf) for leaf in leaves])
    del leaves, clusters, own, own_members
    packed = make_leaves(leaf_codec, codes, rows, sizes, corrections, threads)
    return ClusterTree(blocks, starts, packed, means[of_leaves], leanings[of_leaves], sizes.copy())


def _split(
    codec: Codec,
    codes: Array,
    own: Array,
    spilled: Array,
    shape: Shape,
    random: np.random.Generator,
    threads: int,
) -> tuple[Array, list[tuple[Array, Array]]]:
    """A node's centres, and each one's own and spilled points."""
    points = codes if len(own) == len(codes) else codes[own]
    wanted = -(-len(own) // shape.leaf_size)
    count = min(shape.branching, wanted)
    if count == 1:
        return points[:1], [(own, spilled)]
    centres, nearest = cluster(codec, points, count, shape.iterations, random, threads)
    hosts = nearest_centres(codec, centres, codes[spilled], threads)[:, 0]
    if shape.spill and len(own) == len(codes):
        spilled, hosts = own, second_centres(codec, centres, points, nearest, threads)
    clusters = list(
        zip(
            rows_by_label(own, nearest[:, 0], count),
            rows_by_label(spilled, hosts, count),
            strict=True,
        )
    )
    kept = [centre for centre, (members, _) in enumerate(clusters) if len(members)]
    return centres[kept], [clusters[centre] for centre in kept]


def spreads_of(
    codec: Codec, codes: Array, members: list[Array], centres: Array, threads: int
) -> Array:
    """(clusters, 2): the mean and the largest squared distance from a centre to its members."""
    spreads = np.empty((len(members), 2))
    sizes = np.array([len(rows) for rows in members])

    def measure(part: slice) -> None:
        own_codes = codes[np.concatenate(members[part])]
        _spreads(codec, own_codes, sizes[part], centres[part], spreads[part])

    clusters_at_once = max(1, int(_POINTS_AT_ONCE / sizes.mean()))
    in_slices(measure, len(members), threads, clusters_at_once)
    return spreads


def gaps_between(codec: Codec, codes: Array, centres: Array) -> Array:
    """The squared distance from each code to the centre beside it."""
    spreads = np.empty((len(codes), 2))
    _spreads(codec, codes, np.ones(len(codes), np.int64), centres, spreads)
    return spreads[:, 0]


@kernel
def _spreads(codec: Codec, codes: Array, sizes: Array, centres: Array, out: Array) -> None:
    """`codes` lists the points cluster by cluster."""
    centre = np.empty(codec.axes(), np.float32)
    point = np.empty(codec.axes(), np.float32)
    first = 0
    for cluster_number in range(len(sizes)):
        codec.decode(centres[cluster_number], centre)
        total = largest = 0.0
        for row in range(first, first + sizes[cluster_number]):
            codec.decode(codes[row], point)
            square = np.float32(0)
            for axis in range(len(point)):
                square += (centre[axis] - point[axis]) * (centre[axis] - point[axis])
            total += float(square)
            largest = max(largest, float(square))
        out[cluster_number, 0] = total / sizes[cluster_number]
        out[cluster_number, 1] = largest
        first += sizes[cluster_number]


def leanings_of(codec: Codec, spreads: Array) -> Array:
    """What to add to each centre's costs, so that they foretell its nearest point's."""
    mean, largest = spreads.T
    if codec.metric == IP:  # the largest product exceeds the centre's by a share of the radius
        return np.asarray(-_REACH * np.sqrt(largest / codec.axes()))
    # In many dimensions the centre of a wide cluster is near everything, and its points are not.
    weight = _WIDTH_WEIGHT * min(codec.axes() / 192, 1)
    return np.asarray(0.5 * weight * np.minimum(mean, np.quantile(mean, 0.99)))


def rows_by_label(rows: Array, labels: Array, count: int) -> list[Array]:
    order = np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(rows[order], np.cumsum(np.bincount(labels, minlength=count))[:-1])
