"""Exact search: sift every point, after a first look has set tight limits.

Points are stored by cluster and queries taken by cluster. So what one query has to measure,
the next one finds in the cache.
"""

import numpy as np

from annbench.algorithm import Metric, TrainingSet
from annbench.arrays import Ids, Vectors
from annbench.kernels.batches import Handle, Searcher
from annbench.kernels.bounds import make_sieve
from annbench.kernels.compiling import inline, kernel
from annbench.kernels.fitting import spaces_for_exact
from annbench.kernels.kmeans_tree import Shape, build_kmeans_tree, route
from annbench.kernels.leaves import scan_visits, sort_by_leaf
from annbench.kernels.memory import Array, frozen
from annbench.kernels.nearest import sort_heap
from annbench.kernels.panels import Panels
from annbench.kernels.shortlist import EMPTY, key_row
from annbench.kernels.sifting import (
    Points,
    Progress,
    begin,
    enqueue,
    make_points,
    settle,
    sift_panels,
)
from annbench.kernels.simd import WIDTH
from annbench.kernels.space import encode_all
from annbench.kernels.tile import GROUP, group_among

_CLUSTERS, _SMALLEST_CLUSTER = 64, 1024
_LONGEST_LOOK = 256  # neighbours; a shortlist's cost grows with the square of its length
_BLOCK_BYTES = 32 * 1024
"""This much of the codes stays in the first-level cache while all queries pass over it."""


class ExactIndex:
    """Gives the neighbours that float64 arithmetic gives."""

    def __init__(self, vectors: Vectors, metric: Metric, threads: int = 1) -> None:
        vectors = frozen(vectors)
        count, dimensions = vectors.shape
        space, fine = spaces_for_exact(TrainingSet(vectors, metric=metric, threads=threads))
        codes, facts = encode_all(space, vectors, threads)
        shape = Shape(_CLUSTERS, 3, max(_SMALLEST_CLUSTER, count // _CLUSTERS), spill=False)
        tree = build_kmeans_tree(space, codes, np.zeros(count), shape, 0, threads)
        points = make_points(vectors, make_sieve(space, facts), fine, threads)
        self._searcher = Searcher((points, tree), dimensions, threads)

    def search(self, queries: Vectors, k: int) -> Ids:
        return self._searcher.answer(_search, queries, k)


@kernel
def _search(handle: Handle, queries: Array, out: Array) -> None:
    points, tree = handle.index
    in_bytes, k = points.coarse.space.in_bytes, out.shape[1]
    look = k if k <= _LONGEST_LOOK else 0
    progress = begin(points, queries, out, look > 0)
    visits = route(in_bytes, tree, progress.coarse.codes, max(k, len(points.vectors) // _CLUSTERS))
    order = sort_by_leaf(tree.leaves, visits, 1).queries
    lists = scan_visits(in_bytes, tree.leaves, progress.coarse.codes, visits, look + 1)
    _sift(points, tree.leaves.panels, progress, order, lists)


@inline
def _sift(points: Points, panels: Panels, progress: Progress, order: Array, lists: Array) -> None:
    nearest, count, stop = progress.nearest, len(order), len(panels.points)
    if progress.repeats:
        for query in order:
            for rank in range(lists.shape[1]):
                key = lists[query, rank]
                if key < EMPTY:
                    enqueue(progress, query, key_row(key), np.int32(key >> 32))
            settle(points, progress)
    block = max(1, _BLOCK_BYTES // (4 * WIDTH * points.coarse.space.words))
    for panel in range(0, stop, block):
        for first in range(0, count, GROUP):
            group, size = group_among(order, first, count), min(GROUP, count - first)
            end = min(panel + block, stop)
            sift_panels(points, panels, panel, end, progress, group, size)
        settle(points, progress)
    for query in range(count):
        sort_heap(nearest.distances[query], nearest.ids[query], nearest.ids.shape[1])
