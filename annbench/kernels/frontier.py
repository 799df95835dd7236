"""The priority queue of unexplored branches.

Entries stay where they were pushed, and each block of WIDTH knows its least cost. A pop is two
vector minima with no branch to mispredict, and a whole panel of costs is pushed with one store.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.compiling import inline, stage
from annbench.kernels.memory import Array, round_up
from annbench.kernels.panels import FAR
from annbench.kernels.simd import (
    WIDTH,
    Vector,
    equal,
    first_lane,
    item,
    load,
    minimum,
    smallest,
    splat,
    store,
)


class Frontier(NamedTuple):
    """Callers keep the number of pushes so far; 0 starts afresh."""

    costs: Array
    branches: Array
    least: Array  # per block


@stage
def new_frontier(pushes: int) -> Frontier:
    slots = round_up(pushes + 1, WIDTH)
    blocks = round_up(slots // WIDTH, WIDTH)
    return Frontier(
        np.empty(slots, np.int32), np.empty(slots, np.int32), np.empty(blocks, np.int32)
    )


@inline
def push_panel(frontier: Frontier, pushes: int, costs: Vector, branches: Vector) -> int:
    """Push WIDTH entries. `pushes` must be a multiple of WIDTH."""
    block = pushes // WIDTH
    if block % WIDTH == 0:
        store(frontier.least, block, splat(np.int32(FAR), WIDTH))
    store(frontier.costs, pushes, costs)
    store(frontier.branches, pushes, branches)
    frontier.least[block] = smallest(costs)
    return pushes + WIDTH


@inline
def push(frontier: Frontier, pushes: int, cost: np.int32, branch: int) -> int:
    if pushes % WIDTH == 0:
        nothing = splat(np.int32(FAR), WIDTH)
        push_panel(frontier, pushes, nothing, nothing)
    frontier.costs[pushes], frontier.branches[pushes] = cost, branch
    frontier.least[pushes // WIDTH] = min(frontier.least[pushes // WIDTH], cost)
    return pushes + 1


@inline
def pop(frontier: Frontier, pushes: int) -> tuple[np.int32, int]:
    """The least cost and its branch. The cost is FAR when nothing is left."""
    lanes = load(frontier.least, 0, WIDTH)
    for offset in range(WIDTH, round_up(pushes, WIDTH) // WIDTH, WIDTH):
        lanes = minimum(lanes, load(frontier.least, offset, WIDTH))
    cost = smallest(lanes)
    wanted, block = splat(cost, WIDTH), 0
    while not equal(load(frontier.least, block, WIDTH), wanted):
        block += WIDTH
    block += first_lane(equal(load(frontier.least, block, WIDTH), wanted))
    slot = block * WIDTH + first_lane(equal(load(frontier.costs, block * WIDTH, WIDTH), wanted))
    frontier.costs[slot] = FAR
    frontier.least[block] = smallest(load(frontier.costs, block * WIDTH, WIDTH))
    return cost, item(frontier.branches, slot)
