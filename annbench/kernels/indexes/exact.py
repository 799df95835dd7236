"""Exact search: filter every cluster in reach, after likely neighbours have seeded the thresholds.

Points are stored by cluster and queries taken by cluster. So what one query has to measure,
the next one finds in the cache. Queries for which the bound rules out little get a plain scan.
"""

from typing import Any, NamedTuple

import numpy as np

from annbench._util.arrays import Ids, Vectors
from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.bounds import Bound, make_bound, radius, slack
from annbench.kernels.codecs.codec import Blocks, id_at
from annbench.kernels.codecs.encoding import encode_all
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.codecs.subsample import described
from annbench.kernels.codecs.training import (
    ExactCodecs,
    filtering_cycles,
    measuring_cycles,
    scanning_cycles,
    train_for_exact,
)
from annbench.kernels.indexes.hyperplanes import Hyperplanes, make_hyperplanes, ruled_out
from annbench.kernels.indexes.kmeans import centre_costs
from annbench.kernels.indexes.kmeans_tree import Shape, build_kmeans_tree, route
from annbench.kernels.indexes.points import Points
from annbench.kernels.released import released_index
from annbench.kernels.search.batches import Held, Searcher
from annbench.kernels.search.candidates import Candidates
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
from annbench.kernels.search.plain_scan import scan_plainly
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, frozen, plain_int
from annbench.kernels.simd.tile import GROUP, group_among, group_from
from annbench.kernels.simd.vector import WIDTH, below, first_lane, splat
from annbench.plugin.protocol import MetricName, TrainingSet

_CLUSTERS, _SMALLEST_CLUSTER = 128, 512
_BLOCK_BYTES = 32 * 1024
"""This much of the codes stays in the first-level cache while all queries pass over it."""


_SAMPLE = 256
_OVERHEADS = 0, 16, 100
"""For each way, what its scan costs before any query, in queries."""
_FILTERED, _BY_BYTES, _BY_FLOATS = range(3)


class Fallback(NamedTuple):
    """How to tell that a plain scan would be quicker."""

    sample: Blocks  # random rows, or none
    even: tuple[float, float, float]  # for each way, the passing share at which a scan is as quick
    floats: Bound


class ExactIndex:
    """Gives the neighbours that float64 arithmetic gives."""

    def __init__(self, vectors: Vectors, metric: MetricName, threads: int = 1) -> None:
        vectors = frozen(vectors)
        count, dimensions = vectors.shape
        codecs = train_for_exact(TrainingSet(vectors, metric=metric, threads=threads))
        codes, statistics = coded = encode_all(codecs.coarse, vectors, threads)
        bound = make_bound(codecs.coarse, statistics)
        corrections = -slack(bound, statistics)
        shape = Shape(_CLUSTERS, 3, max(_SMALLEST_CLUSTER, count // _CLUSTERS), spill=False)
        tree = build_kmeans_tree(
            Points(bound.codec, codes, corrections, bound.codec, 0, threads), shape
        )
        points = make_exact_store(vectors, bound, codecs.fine, threads)
        planes = make_hyperplanes(bound, coded, tree.leaves, threads)
        index = points, tree, planes, _fallback(codecs, codes, corrections)
        self._searcher = Searcher(index, dimensions, threads)

    def describe(self) -> dict[str, object]:
        return described(self._searcher.index[0].coarse.codec)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if released := released_index(state):
            train = released.train
            state = vars(ExactIndex(train.vectors, train.metric, train.threads))
        vars(self).update(state)

    def search(self, queries: Vectors, k: int) -> Ids:
        return self._searcher.answer(_answer, queries, k, (self._searcher.index,))


def _answer(handle: Held, queries: Array, out: Array, held: tuple[Any]) -> None:
    if len(ways := _search(handle, queries, out)):
        [(points, _, _, fallback)] = held
        scans = {_BY_BYTES: (points.fine, points.codes), _BY_FLOATS: (fallback.floats,)}
        for way, (bound, *codes) in scans.items():
            if len(own := np.flatnonzero(ways == way)):
                out[own] = scan_plainly(bound, points.vectors, queries[own], out.shape[1], *codes)


def _fallback(codecs: ExactCodecs, codes: Array, corrections: Array) -> Fallback:
    (coarse, fine, plain), dimensions = codecs, len(codecs.plain.centre)
    useful = len(codes) > 8 * _SAMPLE and (coarse.pca.kept or isinstance(coarse, SQ8))
    rows = np.random.default_rng(0).choice(len(codes), _SAMPLE if useful else 0, replace=False)
    for_floats = scanning_cycles(plain) / measuring_cycles(dimensions)
    for_bytes = scanning_cycles(fine) / filtering_cycles(dimensions) if fine else for_floats
    sample = pack(coarse, codes, padded(rows), corrections)
    return Fallback(sample, (0.0, for_bytes, for_floats), Bound(plain, 0.0, 0.0))


@kernel
def _search(handle: Held, queries: Array, out: Array) -> Array:
    """How each query is to be answered; or nothing, if all have been."""
    points, tree, planes, fallback = handle.index
    batch = begin(points, queries, out)
    codec, codes = points.coarse.codec, batch.coarse.codes
    visits = route(codec, tree, codes, max(out.shape[1], len(points.vectors) // _CLUSTERS))
    order = sort_by_leaf(tree.leaves, visits, 1).queries
    lists = scan_visits(tree.leaves, codes, visits, seed_count(batch))
    ways = np.zeros(len(queries), np.int32)
    kept = _seed(points, fallback, batch, order, lists, ways, np.zeros(len(_OVERHEADS)))
    table, visitors = centre_costs(codec, planes.centres, codes), np.empty_like(order)
    _filter(points, tree.leaves, planes, batch, order[:kept], visits, table, visitors)
    return ways[: len(ways) * (kept < len(ways))]


@inline
def _seed(
    points: ExactStore,
    fallback: Fallback,
    batch: Batch,
    order: Array,
    lists: Candidates,
    ways: Array,
    savings: Array,
) -> int:
    """Returns how many queries are left at the front of `order`, to be filtered."""
    kept = 0
    for query in order:
        seed_thresholds(points, batch, query, lists)
        if batch.repeats and len(order) >= GROUP:
            ways[query], saving = _way(points, fallback, batch, query)
            savings[ways[query]] += saving
    for query in order:
        ways[query] *= savings[ways[query]] > _OVERHEADS[ways[query]]
        order[kept] = query
        kept += ways[query] == _FILTERED
    return kept


@inline
def _way(points: ExactStore, fallback: Fallback, batch: Batch, query: int) -> tuple[int, float]:
    """With what that saves, in scans of one query."""
    sample, (coarse, fine) = fallback.sample, (batch.coarse, batch.fine)
    passed = passed_both = 0
    for block in range(len(sample.points)):
        costs = points.coarse.codec.score_block(
            sample, block, coarse.codes, group_from(query, query + 1)
        )[0]
        mask = below(costs, splat(coarse.costs[query], WIDTH))
        while mask:
            row, mask, passed = (
                id_at(sample, block, first_lane(mask)),
                mask & (mask - 1),
                passed + 1,
            )
            passed_both += not len(points.codes) or (
                points.fine.codec.score_row(points.codes, row, fine.codes, query)
                < fine.costs[query]
            )
    by_chance = 3 / _SAMPLE + 2 * batch.nearest.ids.shape[1] / len(points.vectors)
    for way, count in ((plain_int(_BY_FLOATS), passed_both), (plain_int(_BY_BYTES), passed)):
        saving = (count / _SAMPLE - by_chance) / fallback.even[way] - 2
        if saving > 0:
            return way, saving
    return _FILTERED, 0.0


@inline
def _filter(
    points: ExactStore,
    leaves: Leaves,
    planes: Hyperplanes,
    batch: Batch,
    order: Array,
    visits: Array,
    table: Array,
    visitors: Array,
) -> None:
    codec, limits, (distances, ids) = points.coarse.codec, batch.coarse, batch.nearest
    stride = max(1, _BLOCK_BYTES // (4 * WIDTH * codec.words))
    for leaf in range(len(leaves.sizes)):
        count, stop = 0, leaves.starts[leaf + 1]
        for query in order:
            reach = radius(points.coarse, limits, query, distances[query, 0])
            visitors[count], home = query, visits[query, 0]
            count += not ruled_out(planes, codec, limits, table, query, home, leaf, reach)
        for block in range(leaves.starts[leaf], stop if count else 0, stride):
            for first in range(0, count, GROUP):
                group, size = group_among(visitors, first, count), min(GROUP, count - first)
                end = min(block + stride, stop)
                filter_blocks(points, leaves.blocks, block, end, batch, group, size)
            refine_queued(points, batch)
    for query in order:
        sort_heap(distances[query], ids[query], ids.shape[1])
