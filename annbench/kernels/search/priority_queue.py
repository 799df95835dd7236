"""The priority queue of unexplored branches.

Entries stay where they were pushed, and each block of WIDTH knows its least cost. A pop is two
vector minima with no branch to mispredict, and a whole block of costs is pushed with one store.
"""

from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import FAR
from annbench.kernels.simd.compiling import inline, stage
from annbench.kernels.simd.memory import Array, round_up
from annbench.kernels.simd.scratch import Scratch, empty
from annbench.kernels.simd.vector import (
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
    with_lane,
)


class PriorityQueue(NamedTuple):
    """Callers keep the number of pushes so far; 0 starts afresh."""

    costs: Array
    branches: Array
    least: Array  # per block


@stage
def new_queue(scratch: Scratch, pushes: int) -> PriorityQueue:
    slots = round_up(pushes + 1, WIDTH)
    blocks = round_up(slots // WIDTH, WIDTH)
    return PriorityQueue(
        empty(scratch, slots, np.int32),
        empty(scratch, slots, np.int32),
        empty(scratch, blocks, np.int32),
    )


@inline
def push_block(queue: PriorityQueue, pushes: int, costs: Vector, branches: Vector) -> int:
    """Push WIDTH entries. `pushes` must be a multiple of WIDTH."""
    block = pushes // WIDTH
    if block % WIDTH == 0:
        store(queue.least, block, splat(np.int32(FAR), WIDTH))
    store(queue.costs, pushes, costs)
    store(queue.branches, pushes, branches)
    queue.least[block] = smallest(costs)
    return pushes + WIDTH


@inline
def push(queue: PriorityQueue, pushes: int, cost: np.int32, branch: int) -> int:
    if pushes % WIDTH == 0:
        nothing = splat(np.int32(FAR), WIDTH)
        push_block(queue, pushes, nothing, nothing)
    queue.costs[pushes], queue.branches[pushes] = cost, branch
    queue.least[pushes // WIDTH] = min(queue.least[pushes // WIDTH], cost)
    return pushes + 1


@inline
def pop(queue: PriorityQueue, pushes: int) -> tuple[np.int32, int]:
    """The least cost and its branch. The cost is FAR when nothing is left."""
    lanes = load(queue.least, 0, WIDTH)
    for offset in range(WIDTH, round_up(pushes, WIDTH) // WIDTH, WIDTH):
        lanes = minimum(lanes, load(queue.least, offset, WIDTH))
    cost = smallest(lanes)
    wanted, block = splat(cost, WIDTH), 0
    for offset in range((round_up(pushes, WIDTH) // WIDTH - 1) & -WIDTH, -1, -WIDTH):
        found = equal(load(queue.least, offset, WIDTH), wanted)
        block = offset + first_lane(found) if found else block
    costs, group = load(queue.costs, block * WIDTH, WIDTH), block & -WIDTH
    slot = first_lane(equal(costs, wanted))
    costs = with_lane(costs, slot, splat(np.int32(FAR), WIDTH))
    store(queue.costs, block * WIDTH, costs)
    least = load(queue.least, group, WIDTH)
    store(queue.least, group, with_lane(least, block - group, splat(smallest(costs), WIDTH)))
    return cost, item(queue.branches, block * WIDTH + slot)
