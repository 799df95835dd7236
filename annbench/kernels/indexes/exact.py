"""Exact search: filter every cluster in reach, after likely neighbours have seeded the thresholds.

Points are stored by cluster and queries taken by cluster. So what one query has to measure,
the next one finds in the cache.
"""

from typing import Any

import numpy as np

from annbench._util.arrays import Ids, Vectors
from annbench.kernels.codecs.bounds import make_bound, radius
from annbench.kernels.codecs.encoding import encode_all
from annbench.kernels.codecs.training import described, train_for_exact
from annbench.kernels.indexes.hyperplanes import (
    Hyperplanes,
    centre_costs,
    make_hyperplanes,
    ruled_out,
)
from annbench.kernels.indexes.kmeans_tree import Shape, build_kmeans_tree, route
from annbench.kernels.released import released_index
from annbench.kernels.search.batches import Held, Searcher
from annbench.kernels.search.filter_refine import (
    Batch,
    ExactStore,
    begin,
    filter_blocks,
    make_exact_store,
    refine_queued,
    seed_count,
    seed_thresholds,
)
from annbench.kernels.search.heap import sort_heap
from annbench.kernels.search.leaves import Leaves, scan_visits, sort_by_leaf
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, frozen
from annbench.kernels.simd.tile import GROUP, group_among
from annbench.kernels.simd.vector import WIDTH
from annbench.plugin.protocol import MetricName, TrainingSet

_CLUSTERS, _SMALLEST_CLUSTER = 64, 768
_BLOCK_BYTES = 32 * 1024
"""This much of the codes stays in the first-level cache while all queries pass over it."""


class ExactIndex:
    """Gives the neighbours that float64 arithmetic gives."""

    def __init__(self, vectors: Vectors, metric: MetricName, threads: int = 1) -> None:
        vectors = frozen(vectors)
        count, dimensions = vectors.shape
        codec, fine = train_for_exact(TrainingSet(vectors, metric=metric, threads=threads))
        codes, statistics = encode_all(codec, vectors, threads)
        shape = Shape(_CLUSTERS, 3, max(_SMALLEST_CLUSTER, count // _CLUSTERS), spill=False)
        tree = build_kmeans_tree(codec, codes, np.zeros(count), shape, 0, threads)
        points = make_exact_store(vectors, make_bound(codec, statistics), fine, threads)
        planes = make_hyperplanes(codec, codes, tree.leaves, threads)
        self._searcher = Searcher((points, tree, planes), dimensions, threads)

    def describe(self) -> dict[str, object]:
        return described(self._searcher.index[0].coarse.codec)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if released := released_index(state):
            train = released.train
            state = vars(ExactIndex(train.vectors, train.metric, train.threads))
        vars(self).update(state)

    def search(self, queries: Vectors, k: int) -> Ids:
        return self._searcher.answer(_search, queries, k)


@kernel
def _search(handle: Held, queries: Array, out: Array) -> None:
    points, tree, planes = handle.index
    batch = begin(points, queries, out)
    codec, codes = points.coarse.codec, batch.coarse.codes
    visits = route(codec, tree, codes, max(out.shape[1], len(points.vectors) // _CLUSTERS))
    order = sort_by_leaf(tree.leaves, visits, 1).queries
    lists = scan_visits(codec, tree.leaves, codes, visits, seed_count(batch))
    table, visitors = centre_costs(codec, planes.centres, codes), np.empty_like(order)
    _filter(points, tree.leaves, planes, batch, order, visits, lists, table, visitors)


@inline
def _filter(
    points: ExactStore,
    leaves: Leaves,
    planes: Hyperplanes,
    batch: Batch,
    order: Array,
    visits: Array,
    lists: Array,
    table: Array,
    visitors: Array,
) -> None:
    codec, (distances, ids) = points.coarse.codec, batch.nearest
    for query in order:
        seed_thresholds(points, batch, query, lists)
    stride = max(1, _BLOCK_BYTES // (4 * WIDTH * codec.words))
    for leaf in range(len(leaves.sizes)):
        count, stop = 0, leaves.starts[leaf + 1]
        for query in order:
            limit = radius(codec, batch.coarse, query, distances[query, 0])
            visitors[count] = query
            count += not ruled_out(planes, table[query], visits[query, 0], leaf, limit)
        for block in range(leaves.starts[leaf], stop, stride):
            for first in range(0, count, GROUP):
                group, size = group_among(visitors, first, count), min(GROUP, count - first)
                end = min(block + stride, stop)
                filter_blocks(points, leaves.blocks, block, end, batch, group, size)
            refine_queued(points, batch)
    for query in order:
        sort_heap(distances[query], ids[query], ids.shape[1])
