"""Exact search: filter every cluster in reach, after likely neighbours have seeded the thresholds.

Points are stored by cluster and queries taken by cluster. So what one query has to measure,
the next one finds in the cache. Queries for which the bound rules out little get a plain scan.
"""

from typing import Any, NamedTuple

import numpy as np

from annbench._util.arrays import Ids, Vectors
from annbench.kernels.codecs.blocks import centre_costs, pack, padded
from annbench.kernels.codecs.bounds import Bound, make_bound, radius, slack
from annbench.kernels.codecs.codec import Blocks, id_at
from annbench.kernels.codecs.encoding import FLOAT_RANGE, encode_all
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.codecs.subsample import described
from annbench.kernels.codecs.training import (
    ExactCodecs,
    filtering_cycles,
    measuring_cycles,
    scanning_cycles,
    train_for_exact,
)
from annbench.kernels.distances import IP, as_array, row_count, row_distance, stored_rows
from annbench.kernels.indexes.hyperplanes import Hyperplanes, make_hyperplanes, ruled_out
from annbench.kernels.indexes.kmeans_search import route
from annbench.kernels.indexes.kmeans_tree import Shape, build_kmeans_tree
from annbench.kernels.indexes.points import Points
from annbench.kernels.search.batches import Searcher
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
from annbench.kernels.simd.held import Held
from annbench.kernels.simd.memory import Array, frozen
from annbench.kernels.simd.scratch import empty, on_stack, zeroed
from annbench.kernels.simd.threads import in_slices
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


class DenseSegment:
    """Exact search among one run of dense rows."""

    def __init__(
        self, vectors: Vectors, metric: MetricName, threads: int, lean: bool = False
    ) -> None:
        """A `lean` one keeps no fine codes, which are as large as rows of bytes."""
        count, dimensions = vectors.shape
        codecs = train_for_exact(TrainingSet(vectors, metric=metric, threads=threads))
        codecs = codecs._replace(fine=None) if lean else codecs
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

    def rebind(self, vectors: Vectors) -> None:
        """To another array, which has the same values in each row that is still searched."""
        points, *others = self._searcher.index
        self._searcher = self._searcher.holding(
            points._replace(stored=stored_rows(vectors)), *others
        )

    def search(self, queries: Vectors, k: int, allowed: Array) -> Ids:
        return self._searcher.answer(_answer, queries, k, (self._searcher.index, allowed))

    def among(self, vectors: Vectors, rows: Ids, queries: Vectors, k: int) -> Ids:
        """These rows of `vectors`, with no index."""
        floats, threads = self._searcher.index[3].floats, self._searcher.threads
        if floats.codec.metric == IP:  # codes must not be clipped, and these rows may be new
            extent = max(
                abs(frozen(vectors[part])).max()
                for part in np.array_split(rows, 1 + len(rows) // 4096)
            )
            scale = min(
                floats.codec.scale,
                FLOAT_RANGE / 4 / (float(extent) + abs(floats.codec.centre).max() + 1e-300),
            )
            floats = floats._replace(codec=floats.codec._replace(scale=float(scale)))
        parts = in_slices(
            lambda s: scan_plainly(floats, vectors, queries[s], k, rows=rows), len(queries), threads
        )
        return np.concatenate(parts)


def _answer(handle: Held, queries: Array, out: Array, _: Array, held: tuple[Any, Array]) -> None:
    (points, _, _, fallback), allowed = held
    if len(ways := _search(handle, frozen(queries), out, allowed)):
        vectors, rows = as_array(points.stored), np.flatnonzero(allowed) if len(allowed) else None
        scans = {_BY_BYTES: (points.fine, points.codes), _BY_FLOATS: (fallback.floats,)}
        for way, (bound, *codes) in scans.items():
            if len(own := np.flatnonzero(ways == way)):
                out[own] = scan_plainly(bound, vectors, queries[own], out.shape[1], rows, *codes)


def _fallback(codecs: ExactCodecs, codes: Array, corrections: Array) -> Fallback:
    (coarse, fine, plain), dimensions = codecs, len(codecs.plain.centre)
    useful = len(codes) > 8 * _SAMPLE and (coarse.pca.kept or isinstance(coarse, SQ8))
    rows = np.random.default_rng(0).choice(len(codes), _SAMPLE if useful else 0, replace=False)
    for_floats = scanning_cycles(plain) / measuring_cycles(dimensions)
    for_bytes = scanning_cycles(fine) / filtering_cycles(dimensions) if fine else for_floats
    sample = pack(coarse, codes, padded(rows), corrections)
    return Fallback(sample, (0.0, for_bytes, for_floats), Bound(plain, 0.0, 0.0))


@kernel
def _search(handle: Held, queries: Array, out: Array, allowed: Array) -> Array:
    """How each query is to be answered; or nothing, if all have been."""
    scratch = on_stack()
    points, tree, planes, fallback = handle.index
    batch = begin(scratch, points, queries, out, allowed)
    codec, codes = points.coarse.codec, batch.coarse.codes
    visits = route(scratch, codec, tree, codes, max(out.shape[1], tree.leaves.rows // _CLUSTERS))
    order = sort_by_leaf(scratch, tree.leaves, visits, 1).queries
    lists = scan_visits(scratch, tree.leaves, codes, visits, seed_count(batch), batch.mask)
    ways = np.zeros(len(queries), np.int32)
    kept = _seed(
        points, fallback, batch, order, lists, ways, zeroed(scratch, len(_OVERHEADS), np.float64)
    )
    table, visitors = (
        centre_costs(codec, planes.centres, codes),
        empty(scratch, len(order), np.int64),
    )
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
    """With what that saves, in scans of one query.

    Only points that pass in vain count. A nearer one shows that the threshold has yet to fall.
    """
    sample, coarse, fine = fallback.sample, batch.coarse, batch.fine
    metric = points.coarse.codec.metric
    passed = passed_both = 0
    for block in range(len(sample.points)):
        costs = points.coarse.codec.score_block(
            sample, block, coarse.codes, group_from(query, query + 1)
        )[0]
        mask = below(costs, splat(coarse.costs[query], WIDTH))
        while mask:
            row, mask = id_at(sample, block, first_lane(mask)), mask & (mask - 1)
            if len(points.codes) and (
                points.fine.codec.score_row(points.codes, row, fine.codes, query)
                >= fine.costs[query]
            ):
                passed += 1
            elif (
                row_distance(metric, points.stored, row, batch.queries[query])
                >= batch.nearest.distances[query, 0]
            ):
                passed, passed_both = passed + 1, passed_both + 1
    by_chance = 3 / _SAMPLE + 2 * batch.nearest.ids.shape[1] / row_count(points.stored)
    for way, count in ((_BY_FLOATS, passed_both), (_BY_BYTES, passed)):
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
