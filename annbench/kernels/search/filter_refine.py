"""Exact search by filter and refine.

A coarse lower bound comes from blocks of short codes. What it lets through meets a fine one, from
bytes at full dimension, if the data has use for that. What passes both is measured in float64.
Points wait in a queue between the steps, so that their rows can be fetched ahead.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.bounds import Bound, Thresholds, make_bound, new_thresholds, tighten
from annbench.kernels.codecs.codec import Blocks, Codec, id_at
from annbench.kernels.codecs.encoding import encode_all
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.distances import StoredRows, fetch, row_distance, stored_rows
from annbench.kernels.search.candidates import Candidates, cheapest
from annbench.kernels.search.heap import Heaps, new_heaps, replace_farthest
from annbench.kernels.search.keys import key_cost, key_row
from annbench.kernels.search.selectors import Mask
from annbench.kernels.simd.compiling import inline, routine, stage
from annbench.kernels.simd.memory import Array, prefetch_row
from annbench.kernels.simd.scratch import Scratch, empty, zeroed
from annbench.kernels.simd.tile import GROUP, Group
from annbench.kernels.simd.vector import (
    WIDTH,
    below,
    first_lane,
    from_bits,
    item,
    lane,
    splat,
    to_bits,
)

_QUEUE = 512
_QUERY, _ROW, _COST = range(3)
_AHEAD = 3
_MOST_SEEDS = 256  # neighbours; telling a seed from a new point takes k steps


class ExactStore(NamedTuple):
    """The training set, as exact search sees it."""

    stored: StoredRows
    coarse: Bound
    fine: Bound
    codes: Array  # by the fine bound's codec, or no rows


class Batch(NamedTuple):
    """The state of a batch of queries."""

    queries: Array
    nearest: Heaps
    coarse: Thresholds
    fine: Thresholds
    repeats: bool  # the thresholds are seeded, so a point may come twice
    queue: Array  # (places, 3) int32: a query, a point that passed its bound, and its cost's bits
    queued: Array  # (1,) how many places are taken
    mask: Mask


def make_exact_store(vectors: Array, coarse: Bound, fine: Codec | None, threads: int) -> ExactStore:
    if fine is None:
        unused = coarse._replace(codec=SQ8(*coarse.codec))
        return ExactStore(stored_rows(vectors), coarse, unused, np.empty((0, 0), np.int32))
    codes, statistics = encode_all(fine, vectors, threads)
    return ExactStore(stored_rows(vectors), coarse, make_bound(fine, statistics), codes)


@stage
def begin(
    scratch: Scratch, points: ExactStore, queries: Array, out: Array, allowed: Array
) -> Batch:
    coarse = new_thresholds(scratch, points.coarse, queries)
    fine = new_thresholds(scratch, points.fine, queries) if len(points.codes) else coarse
    queue = empty(scratch, (_QUEUE + GROUP * WIDTH, 3), np.int32)
    repeats = out.shape[1] <= _MOST_SEEDS
    return Batch(
        queries,
        new_heaps(scratch, out),
        coarse,
        fine,
        repeats,
        queue,
        zeroed(scratch, 1, np.int64),
        Mask(allowed),
    )


@inline
def seed_count(batch: Batch) -> int:
    """The length of the candidate lists for `seed_thresholds`."""
    return batch.nearest.ids.shape[1] + 1 if batch.repeats else 1


@inline
def seed_thresholds(points: ExactStore, batch: Batch, query: int, lists: Candidates) -> None:
    """Measure the query's likely neighbours, which makes its thresholds tight."""
    if batch.repeats:
        keys = lists.keys[query, : cheapest(lists, query, lists.length)]
        for rank in range(len(keys)):
            _enqueue(batch, query, key_row(keys[rank]), to_bits(key_cost(keys[rank])))
        refine_queued(points, batch)


@inline
def filter_blocks(
    points: ExactStore, blocks: Blocks, first: int, stop: int, batch: Batch, group: Group, size: int
) -> None:
    """Queue, for `size` queries, each point that the coarse bound lets through."""
    codes, limits = batch.coarse.codes, batch.coarse.costs
    for block in range(first, stop):
        tile = points.coarse.codec.score_block(blocks, block, codes, group)
        masks = (
            below(tile[0], splat(item(limits, group[0]), WIDTH)),
            below(tile[1], splat(item(limits, group[1]), WIDTH)),
            below(tile[2], splat(item(limits, group[2]), WIDTH)),
            below(tile[3], splat(item(limits, group[3]), WIDTH)),
        )
        if masks[0] | masks[1] | masks[2] | masks[3]:
            for member in range(size):
                mask = masks[member]
                while mask:
                    slot = first_lane(mask)
                    mask &= mask - 1
                    row = id_at(blocks, block, slot)
                    _enqueue(batch, group[member], row, lane(tile[member], slot))
            if batch.queued[0] >= _QUEUE:
                refine_queued(points, batch)


@inline
def _enqueue(batch: Batch, query: int, row: int, cost: np.int32) -> None:
    queue, at = batch.queue, batch.queued[0]
    queue[at, _QUERY], queue[at, _ROW], queue[at, _COST] = query, row, cost
    batch.queued[0] += batch.mask.admits(query, row)


@inline
def refine_queued(points: ExactStore, batch: Batch) -> None:
    """Empty the queue, keeping each point that is among its query's nearest so far."""
    if batch.queued[0]:
        _refine_apart(points, batch)


@routine
def _refine_apart(points: ExactStore, batch: Batch) -> None:
    _refine(points, batch)


@inline
def _refine(points: ExactStore, batch: Batch) -> None:
    queue, limits = batch.queue, batch.fine.costs
    if len(points.codes):
        _filter_finely(points.fine.codec, points.codes, batch)
    queued, batch.queued[0] = batch.queued[0], 0
    fetched, lead = 0, 2 + 256 // (batch.queries.shape[1] + 16)
    for at in range(queued):
        while fetched < min(at + lead, queued):
            fetch(points.stored, queue[fetched, _ROW])
            if queue[fetched, _QUERY] != queue[max(fetched - 1, 0), _QUERY]:
                prefetch_row(batch.queries, queue[fetched, _QUERY])
            fetched += 1
        if from_bits(queue[at, _COST]) < limits[queue[at, _QUERY]]:  # it may have fallen meanwhile
            _measure(points, queue[at, _ROW], batch, queue[at, _QUERY])


@inline
def _filter_finely(codec: Codec, codes: Array, batch: Batch) -> None:
    """Leave in the queue what the fine bound lets through."""
    queue, fine = batch.queue, batch.fine
    queued, batch.queued[0] = batch.queued[0], 0
    for at in range(queued):
        ahead = min(at + _AHEAD, queued - 1)
        prefetch_row(codes, queue[ahead, _ROW])
        if queue[ahead, _QUERY] != queue[max(ahead - 1, 0), _QUERY]:
            prefetch_row(fine.codes, queue[ahead, _QUERY])
        query, row = queue[at, _QUERY], queue[at, _ROW]
        cost = codec.score_row(codes, row, fine.codes, query)
        if cost < fine.costs[query]:
            _enqueue(batch, query, row, to_bits(cost))


@inline
def _measure(points: ExactStore, row: int, batch: Batch, query: int) -> None:
    distances, ids = batch.nearest.distances[query], batch.nearest.ids[query]
    if batch.repeats and _among(ids, row):
        return
    distance = row_distance(points.coarse.codec.metric, points.stored, row, batch.queries[query])
    if distance < distances[0]:
        replace_farthest(distances, ids, len(ids), distance, row)
        tighten(points.coarse, batch.coarse, query, distances[0])
        if len(points.codes):
            tighten(points.fine, batch.fine, query, distances[0])


@inline
def _among(ids: Array, row: int) -> bool:
    found = 0
    for rank in range(len(ids)):
        found += ids[rank] == row
    return found > 0
