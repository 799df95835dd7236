"""Ruling out a whole leaf for a query, by a plane between that leaf and the query's own.

The difference of the costs of two centres is linear in a coded vector. If it is greater by `gap`
for all points of a leaf than for the query, they all lie `gap / |centre - other centre|` away or
more. Costs in bytes are exact, so the bound is; floats and inner products get no planes.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.codec import ID, Blocks, Codec
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.distances import IP
from annbench.kernels.indexes.kmeans import move_centres
from annbench.kernels.search.leaves import Leaves
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.threads import each
from annbench.kernels.simd.tile import GROUP, group_from
from annbench.kernels.simd.vector import WIDTH, store

_MOST_LEAVES = 256


class Hyperplanes(NamedTuple):
    centres: Blocks  # one for each leaf, or none
    least: Array  # [leaf, home]: over the leaf's points, home's centre's cost less the leaf's
    spans: Array  # [leaf, home]: the distance between their centres


def make_hyperplanes(codec: Codec, codes: Array, leaves: Leaves, threads: int) -> Hyperplanes:
    count = len(leaves.sizes)
    if not isinstance(codec, SQ8) or codec.metric == IP or count > _MOST_LEAVES:
        count = 0
    slots = leaves.blocks.headers[:, ID].ravel()
    members = np.split(slots[slots >= 0], np.cumsum(leaves.sizes))[:count]
    centres = np.zeros((count, codec.words), np.int32)
    for leaf, rows in enumerate(members):
        sample = codes[rows[:: 1 + len(rows) // 256]]
        move_centres(codec, sample, np.zeros(len(sample), np.int32), centres[leaf : leaf + 1])
    blocks = pack(codec, centres, padded(np.arange(count)))

    def least(leaf: int) -> Array:
        table = centre_costs(codec, blocks, codes[members[leaf]])[:, :count]
        return np.asarray((table - table[:, leaf, None]).min(axis=0))

    places = centres.view(np.uint8).astype(np.float64)
    squares = (places**2).sum(axis=1)
    spans = np.sqrt(squares[:, None] + squares - 2 * places @ places.T)
    table = np.array(each(least, range(count), threads), np.float64).reshape(count, count)
    return Hyperplanes(blocks, table, spans)


@kernel
def centre_costs(codec: Codec, centres: Blocks, codes: Array) -> Array:
    """(vectors, centres and their padding)."""
    width = len(centres.points) * WIDTH
    table = np.empty((len(codes) + GROUP, width), np.int32)
    for first in range(0, len(codes), GROUP):
        for block in range(len(centres.points)):
            tile = codec.score_block(centres, block, codes, group_from(first, len(codes)))
            for member in range(GROUP):
                store(table, (first + member) * width + block * WIDTH, tile[member])
    return table[: len(codes)]


@inline
def ruled_out(planes: Hyperplanes, own_costs: Array, home: int, leaf: int, radius: float) -> bool:
    """Whether all of `leaf` is farther than the coded distance `radius` from a query."""
    if len(planes.least) == 0:
        return False
    gap = planes.least[leaf, home] - (own_costs[home] - own_costs[leaf])
    return bool(gap > radius * planes.spans[leaf, home] + 1)
