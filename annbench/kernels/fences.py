"""Ruling out a whole leaf for a query, by a plane between that leaf and the query's own.

The difference of the costs of two centres is linear in a coded vector. If it is greater by `gap`
for all points of a leaf than for the query, they all lie `gap / |centre - other centre|` away or
more. Costs in bytes are exact, so the bound is; floats and inner products get no fences.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.compiling import inline, kernel
from annbench.kernels.distances import IP
from annbench.kernels.kmeans import move_centres
from annbench.kernels.leaves import Leaves
from annbench.kernels.memory import Array
from annbench.kernels.panels import ID, Panels, costs, pack, padded
from annbench.kernels.simd import WIDTH, store
from annbench.kernels.space import Space
from annbench.kernels.threads import each
from annbench.kernels.tile import GROUP, group_from

_MOST_LEAVES = 256


class Fences(NamedTuple):
    centres: Panels  # one for each leaf, or none
    least: Array  # [leaf, home]: over the leaf's points, home's centre's cost less the leaf's
    spans: Array  # [leaf, home]: the distance between their centres


def make_fences(space: Space, codes: Array, leaves: Leaves, threads: int) -> Fences:
    count = len(leaves.sizes)
    if not space.in_bytes or space.metric == IP or count > _MOST_LEAVES:
        count = 0
    slots = leaves.panels.headers[:, ID].ravel()
    members = np.split(slots[slots >= 0], np.cumsum(leaves.sizes))[:count]
    centres = np.zeros((count, space.words), np.int32)
    for leaf, rows in enumerate(members):
        sample = codes[rows[:: 1 + len(rows) // 256]]
        move_centres(space, sample, np.zeros(len(sample), np.int32), centres[leaf : leaf + 1])
    panels = pack(space, centres, padded(np.arange(count)))

    def least(leaf: int) -> Array:
        table = centre_costs(panels, codes[members[leaf]])[:, :count]
        return np.asarray((table - table[:, leaf, None]).min(axis=0))

    places = centres.view(np.uint8).astype(np.float64)
    squares = (places**2).sum(axis=1)
    spans = np.sqrt(squares[:, None] + squares - 2 * places @ places.T)
    table = np.array(each(least, range(count), threads), np.float64).reshape(count, count)
    return Fences(panels, table, spans)


@kernel
def centre_costs(centres: Panels, codes: Array) -> Array:
    """(vectors, centres and their padding)."""
    width = len(centres.points) * WIDTH
    table = np.empty((len(codes) + GROUP, width), np.int32)
    for first in range(0, len(codes), GROUP):
        for panel in range(len(centres.points)):
            tile = costs(True, centres, panel, codes, group_from(first, len(codes)))
            for member in range(GROUP):
                store(table, (first + member) * width + panel * WIDTH, tile[member])
    return table[: len(codes)]


@inline
def fenced_off(fences: Fences, own_costs: Array, home: int, leaf: int, reach: float) -> bool:
    """Whether all of `leaf` is farther than the coded distance `reach` from a query."""
    if len(fences.least) == 0:
        return False
    gap = fences.least[leaf, home] - (own_costs[home] - own_costs[leaf])
    return bool(gap > reach * fences.spans[leaf, home] + 1)
