"""Ruling out a whole leaf for a query, by a plane between that leaf and the query's own.

The difference of the costs of two centres is linear in a coded vector. If it is greater by `gap`
for all points of a leaf than for the query, they all lie `gap / |centre - other centre|` away or
more. Under inner product, a centre's cost less its leaf's radius is a lower bound for the leaf.
"""

from typing import NamedTuple

import numpy as np

from annbench._util.threads import each
from annbench.kernels.codecs.blocks import centre_costs, pack, padded
from annbench.kernels.codecs.bounds import Bound, Thresholds, slack
from annbench.kernels.codecs.codec import ID, Blocks, Codec
from annbench.kernels.codecs.encoding import LENGTH, STATISTICS, Coded, decoded
from annbench.kernels.codecs.subsample import lengths
from annbench.kernels.distances import EUCLIDEAN, IP, MANHATTAN
from annbench.kernels.indexes.kmeans import move_centres
from annbench.kernels.search.leaves import Leaves
from annbench.kernels.simd.compiling import inline
from annbench.kernels.simd.memory import Array

_MOST_LEAVES = 256


class Hyperplanes(NamedTuple):
    centres: Blocks  # one for each leaf, or none
    least: Array  # [leaf, home]: over the leaf's points, home's centre's cost less the leaf's
    spans: Array  # [leaf, home]: the distance between their centres


def make_hyperplanes(bound: Bound, coded: Coded, leaves: Leaves, threads: int) -> Hyperplanes:
    codec, (codes, statistics) = bound.codec._replace(metric=EUCLIDEAN), coded
    count = (
        len(leaves.sizes)
        if len(leaves.sizes) <= _MOST_LEAVES and bound.codec.metric != MANHATTAN
        else 0
    )
    slots = leaves.blocks.headers[:, ID].ravel()
    members = np.split(slots[slots >= 0], np.cumsum(leaves.sizes))[:count]
    centres, numbers = np.zeros((count, codec.stride), np.int32), padded(np.arange(count))
    for leaf, rows in enumerate(members):
        sample = codes[rows[:: 1 + len(rows) // 256]]
        move_centres(codec, sample, np.zeros(len(sample), np.int32), centres[leaf : leaf + 1])
    blocks, places = pack(codec, centres, numbers), decoded(codec, centres)
    slacks, share = slack(bound, statistics), codec.error(1, 0)

    def extremes(leaf: int) -> tuple[Array, float]:
        rows = members[leaf]
        table = centre_costs(codec, blocks, codes[rows])[:, :count]
        own = table[:, leaf] * (1 + share) + 2 * codec.error(0, statistics[rows, LENGTH] ** 2)
        least = (table * np.float32(1 - share) - own[:, None].astype(np.float32)).min(axis=0)
        return least, float((1.001 * np.sqrt(2 * abs(own)) + slacks[rows]).max())

    found = each(extremes, range(count), threads)
    if bound.codec.metric == IP:
        as_points = np.zeros((count, STATISTICS))
        as_points[:, LENGTH] = lengths(places)
        radii = np.array([farthest for _, farthest in found]) + slack(bound, as_points)
        blocks = pack(bound.codec, centres, numbers, -radii)
    table = np.array([least for least, _ in found], np.float64).reshape(count, count)
    spans = np.array([lengths(places - place) for place in places]).reshape(count, count)
    return Hyperplanes(blocks, table, spans)


@inline
def ruled_out(
    planes: Hyperplanes,
    codec: Codec,
    limits: Thresholds,
    table: Array,
    query: int,
    home: int,
    leaf: int,
    reach: float,
) -> bool:
    """Whether all of `leaf` is farther than the coded distance `reach` from a query."""
    if len(planes.least) == 0:
        return False
    if codec.metric == IP:
        return bool(table[query, leaf] >= limits.costs[query])
    near, far = np.float64(table[query, home]), np.float64(table[query, leaf])
    gap = planes.least[leaf, home] - (near - far)
    gap -= codec.error(near + far, 2 * limits.terms[query, 2] ** 2)
    return bool(gap > reach * planes.spans[leaf, home] + 1e-30)
