"""Exact search through two sieves.

A coarse one scans panels of short codes. What it lets through meets a fine one, bytes at full
dimension, if the data has use for that. What passes both is measured in float64.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.bounds import Limits, Sieve, cost_limit, make_sieve, new_limits
from annbench.kernels.compiling import inline, stage
from annbench.kernels.distances import true_distance
from annbench.kernels.memory import Array, frozen
from annbench.kernels.nearest import Nearest, new_nearest, replace_farthest
from annbench.kernels.nodes import Nodes, make_nodes, node_cost
from annbench.kernels.panels import ID, Panels, costs
from annbench.kernels.simd import WIDTH, first_lane, item, less, splat
from annbench.kernels.space import Space, encode_all
from annbench.kernels.tile import Group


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
    repeats: bool  # a point may be offered twice


def make_points(vectors: Array, coarse: Sieve, fine: Space | None, threads: int) -> Points:
    if fine is None:
        nothing = Nodes(np.empty((0, 0), np.int32), np.empty(0, np.int32))
        return Points(frozen(vectors), coarse, coarse, nothing)
    codes, facts = encode_all(fine, vectors, threads)
    nodes = make_nodes(fine, codes, np.zeros(len(codes)), threads)
    return Points(frozen(vectors), coarse, make_sieve(fine, facts), nodes)


@stage
def begin(points: Points, queries: Array, out: Array, repeats: bool) -> Progress:
    coarse = new_limits(points.coarse, queries)
    fine = new_limits(points.fine, queries) if len(points.nodes.biases) else coarse
    return Progress(queries, new_nearest(out), coarse, fine, repeats)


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
    """Offer `size` queries each point of the panels that the coarse sieve lets through."""
    codes, limits = progress.coarse.codes, progress.coarse.costs
    for panel in range(first, stop):
        a, b, c, d = costs(points.coarse.space.in_bytes, panels, panel, codes, group)
        masks = (
            less(a, splat(item(limits, group[0]), WIDTH)),
            less(b, splat(item(limits, group[1]), WIDTH)),
            less(c, splat(item(limits, group[2]), WIDTH)),
            less(d, splat(item(limits, group[3]), WIDTH)),
        )
        if masks[0] | masks[1] | masks[2] | masks[3]:
            for member in range(size):
                mask = masks[member]
                while mask:
                    slot = (2 * panel + ID) * WIDTH + first_lane(mask)
                    mask &= mask - 1
                    offer(points, item(panels.headers, slot), progress, group[member])


@inline
def offer(points: Points, row: int, progress: Progress, query: int) -> None:
    """Keep a point if it is among the query's nearest so far."""
    fine, has_fine = progress.fine, len(points.nodes.biases) > 0
    if has_fine and node_cost(True, points.nodes, row, fine.codes, query) >= fine.costs[query]:
        return
    distances, ids = progress.nearest.distances[query], progress.nearest.ids[query]
    if progress.repeats and _among(ids, row):
        return
    space, coarse = points.coarse.space, progress.coarse
    distance = true_distance(space.metric, points.vectors[row], progress.queries[query])
    if distance < distances[0]:
        replace_farthest(distances, ids, len(ids), distance, row)
        coarse.costs[query] = cost_limit(space, coarse, query, distances[0])
        if has_fine:
            fine.costs[query] = cost_limit(points.fine.space, fine, query, distances[0])


@inline
def _among(ids: Array, row: int) -> bool:
    found = 0
    for rank in range(len(ids)):
        found += ids[rank] == row
    return found > 0
