"""Exact search: sift every cluster in reach, after a first look has set tight limits.

Points are stored by cluster and queries taken by cluster. So what one query has to measure,
the next one finds in the cache.
"""

import numpy as np

from annbench.algorithm import Metric, TrainingSet
from annbench.arrays import Ids, Vectors
from annbench.kernels.batches import Handle, Searcher
from annbench.kernels.bounds import make_sieve, reach
from annbench.kernels.compiling import inline, kernel
from annbench.kernels.fences import Fences, centre_costs, fenced_off, make_fences
from annbench.kernels.fitting import spaces_for_exact
from annbench.kernels.kmeans_tree import Shape, build_kmeans_tree, route
from annbench.kernels.leaves import Leaves, scan_visits, sort_by_leaf
from annbench.kernels.memory import Array, frozen
from annbench.kernels.nearest import sort_heap
from annbench.kernels.sifting import (
    Points,
    Progress,
    begin,
    first_look,
    look_length,
    make_points,
    settle,
    sift_panels,
)
from annbench.kernels.simd import WIDTH
from annbench.kernels.space import encode_all
from annbench.kernels.tile import GROUP, group_among

_CLUSTERS, _SMALLEST_CLUSTER = 64, 768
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
        fences = make_fences(space, codes, tree.leaves, threads)
        self._searcher = Searcher((points, tree, fences), dimensions, threads)

    def search(self, queries: Vectors, k: int) -> Ids:
        return self._searcher.answer(_search, queries, k)


@kernel
def _search(handle: Handle, queries: Array, out: Array) -> None:
    points, tree, fences = handle.index
    progress = begin(points, queries, out)
    in_bytes, codes = points.coarse.space.in_bytes, progress.coarse.codes
    visits = route(in_bytes, tree, codes, max(out.shape[1], len(points.vectors) // _CLUSTERS))
    order = sort_by_leaf(tree.leaves, visits, 1).queries
    lists = scan_visits(in_bytes, tree.leaves, codes, visits, look_length(progress))
    table, visitors = centre_costs(fences.centres, codes), np.empty_like(order)
    _sift(points, tree.leaves, fences, progress, order, visits, lists, table, visitors)


@inline
def _sift(
    points: Points,
    leaves: Leaves,
    fences: Fences,
    progress: Progress,
    order: Array,
    visits: Array,
    lists: Array,
    table: Array,
    visitors: Array,
) -> None:
    space, (distances, ids) = points.coarse.space, progress.nearest
    for query in order:
        first_look(points, progress, query, lists)
    block = max(1, _BLOCK_BYTES // (4 * WIDTH * space.words))
    for leaf in range(len(leaves.sizes)):
        count, stop = 0, leaves.starts[leaf + 1]
        for query in order:
            limit = reach(space, progress.coarse, query, distances[query, 0])
            visitors[count] = query
            count += not fenced_off(fences, table[query], visits[query, 0], leaf, limit)
        for panel in range(leaves.starts[leaf], stop, block):
            for first in range(0, count, GROUP):
                group, size = group_among(visitors, first, count), min(GROUP, count - first)
                end = min(panel + block, stop)
                sift_panels(points, leaves.panels, panel, end, progress, group, size)
            settle(points, progress)
    for query in order:
        sort_heap(distances[query], ids[query], ids.shape[1])
