"""Exact search through two sieves.

A coarse one scans panels of short codes. What it lets through meets a fine one, bytes at full
dimension, if the data has use for that. What passes both is measured in float64. Points wait in a
queue between the steps, so that their rows can be fetched ahead.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.bounds import Limits, Sieve, cost_limit, make_sieve, new_limits
from annbench.kernels.compiling import inline, stage
from annbench.kernels.distances import true_distance
from annbench.kernels.memory import Array, frozen, prefetch_row
from annbench.kernels.nearest import Nearest, new_nearest, replace_farthest
from annbench.kernels.nodes import Nodes, make_nodes, node_cost, prefetch_node
from annbench.kernels.panels import ID, Panels, costs
from annbench.kernels.shortlist import EMPTY, key_row
from annbench.kernels.simd import WIDTH, first_lane, item, lane, less, splat
from annbench.kernels.space import Space, encode_all
from annbench.kernels.tile import GROUP, Group

_QUEUE = 512
_QUERY, _ROW, _COST = range(3)
_AHEAD = 3
_LONGEST_LOOK = 256  # neighbours; a shortlist's cost grows with the square of its length


class Points(NamedTuple):
    """The training set, as exact search sees it."""

    vectors: Array
    coarse: Sieve
    fine: Sieve
    nodes: Nodes  # no rows without a fine sieve


class Progress(NamedTuple):
    """The state of a batch of queries."""

    queries: Array
    nearest: Nearest
    coarse: Limits
    fine: Limits
    repeats: bool  # there is a first look, so a point may come twice
    queue: Array  # (places, 3) int32: a query, a point that passed its sieve, and at what cost
    queued: Array  # (1,) how many places are taken


def make_points(vectors: Array, coarse: Sieve, fine: Space | None, threads: int) -> Points:
    if fine is None:  # `make_nodes` runs even so: a warm-up on few rows then loads its kernel
        nothing = make_nodes(coarse.space, np.empty((0, 0), np.int32), np.empty(0), 1)
        return Points(frozen(vectors), coarse, coarse, nothing)
    codes, facts = encode_all(fine, vectors, threads)
    nodes = make_nodes(fine, codes, np.zeros(len(codes)), threads)
    return Points(frozen(vectors), coarse, make_sieve(fine, facts), nodes)


@stage
def begin(points: Points, queries: Array, out: Array) -> Progress:
    coarse = new_limits(points.coarse, queries)
    fine = new_limits(points.fine, queries) if len(points.nodes.biases) else coarse
    queue = np.empty((_QUEUE + GROUP * WIDTH, 3), np.int32)
    repeats = out.shape[1] <= _LONGEST_LOOK
    return Progress(queries, new_nearest(out), coarse, fine, repeats, queue, np.zeros(1, np.int64))


@inline
def look_length(progress: Progress) -> int:
    """That of the shortlists for `first_look`."""
    return progress.nearest.ids.shape[1] + 1 if progress.repeats else 1


@inline
def first_look(points: Points, progress: Progress, query: int, lists: Array) -> None:
    """Measure the query's shortlist of likely neighbours, which makes its limits tight."""
    if progress.repeats:
        for rank in range(lists.shape[1]):
            key = lists[query, rank]
            if key < EMPTY:
                _enqueue(progress, query, key_row(key), np.int32(key >> 32))
        settle(points, progress)


@inline
def sift_panels(
    points: Points,
    panels: Panels,
    first: int,
    stop: int,
    progress: Progress,
    group: Group,
    size: int,
) -> None:
    """Queue, for `size` queries, each point that the coarse sieve lets through."""
    codes, limits = progress.coarse.codes, progress.coarse.costs
    for panel in range(first, stop):
        tile = costs(points.coarse.space.in_bytes, panels, panel, codes, group)
        masks = (
            less(tile[0], splat(item(limits, group[0]), WIDTH)),
            less(tile[1], splat(item(limits, group[1]), WIDTH)),
            less(tile[2], splat(item(limits, group[2]), WIDTH)),
            less(tile[3], splat(item(limits, group[3]), WIDTH)),
        )
        if masks[0] | masks[1] | masks[2] | masks[3]:
            for member in range(size):
                mask = masks[member]
                while mask:
                    slot = first_lane(mask)
                    mask &= mask - 1
                    row = item(panels.headers, (2 * panel + ID) * WIDTH + slot)
                    _enqueue(progress, group[member], row, lane(tile[member], slot))
            if progress.queued[0] >= _QUEUE:
                settle(points, progress)


@inline
def _enqueue(progress: Progress, query: int, row: int, cost: np.int32) -> None:
    queue, at = progress.queue, progress.queued[0]
    queue[at, _QUERY], queue[at, _ROW], queue[at, _COST] = query, row, cost
    progress.queued[0] += 1


@inline
def settle(points: Points, progress: Progress) -> None:
    """Empty the queue, keeping each point that is among its query's nearest so far."""
    queue, limits = progress.queue, progress.fine.costs
    if len(points.nodes.biases):
        _sift_finely(points.nodes, progress)
    queued, progress.queued[0] = progress.queued[0], 0
    fetched, lead = 0, 2 + 256 // (points.vectors.shape[1] + 16)
    for at in range(queued):
        while fetched < min(at + lead, queued):
            prefetch_row(points.vectors, queue[fetched, _ROW])
            if queue[fetched, _QUERY] != queue[max(fetched - 1, 0), _QUERY]:
                prefetch_row(progress.queries, queue[fetched, _QUERY])
            fetched += 1
        if queue[at, _COST] < limits[queue[at, _QUERY]]:  # it may have fallen meanwhile
            _measure(points, queue[at, _ROW], progress, queue[at, _QUERY])


@inline
def _sift_finely(nodes: Nodes, progress: Progress) -> None:
    """Leave in the queue what the fine sieve lets through."""
    queue, fine = progress.queue, progress.fine
    queued, progress.queued[0] = progress.queued[0], 0
    for at in range(queued):
        ahead = min(at + _AHEAD, queued - 1)
        prefetch_node(nodes, queue[ahead, _ROW])
        if queue[ahead, _QUERY] != queue[max(ahead - 1, 0), _QUERY]:
            prefetch_row(fine.codes, queue[ahead, _QUERY])
        query, row = queue[at, _QUERY], queue[at, _ROW]
        cost = node_cost(True, nodes, row, fine.codes, query)
        if cost < fine.costs[query]:
            _enqueue(progress, query, row, cost)


@inline
def _measure(points: Points, row: int, progress: Progress, query: int) -> None:
    distances, ids = progress.nearest.distances[query], progress.nearest.ids[query]
    if progress.repeats and _among(ids, row):
        return
    space, coarse, fine = points.coarse.space, progress.coarse, progress.fine
    distance = true_distance(space.metric, points.vectors[row], progress.queries[query])
    if distance < distances[0]:
        replace_farthest(distances, ids, len(ids), distance, row)
        coarse.costs[query] = cost_limit(space, coarse, query, distances[0])
        if len(points.nodes.biases):
            fine.costs[query] = cost_limit(points.fine.space, fine, query, distances[0])


@inline
def _among(ids: Array, row: int) -> bool:
    found = 0
    for rank in range(len(ids)):
        found += ids[rank] == row
    return found > 0
