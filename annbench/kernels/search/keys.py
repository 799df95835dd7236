"""Keys: an int64 with a cost above and an id below, so that it sorts by cost."""

import numpy as np

from annbench.kernels.codecs.codec import FAR, cost_value, float_cost
from annbench.kernels.simd.compiling import inline, step
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.vector import (
    equal,
    item,
    less,
    load,
    low_halves,
    maximum,
    minimum,
    shift_in,
    splat,
    store,
)

KEY_LANES = 8
EMPTY = FAR << 32
SHORT = 96
"""Up to this many keys are best kept sorted. Inserting among more costs more than selecting."""


@inline
def make_key(cost: float | np.float32, row: int) -> int:
    return int(np.int64(float_cost(cost)) << 32 | np.int64(row))


@inline
def key_row(key: int) -> int:
    return key & 0xFFFFFFFF


@inline
def key_cost(key: int) -> np.float32:
    return cost_value(key >> 32)


@inline
def insert(keys: Array, first: int, stop: int, key: int) -> None:
    """Each place takes the median of its key, its left neighbour's and the new one: no branch."""
    new, before = splat(key, KEY_LANES), splat(-EMPTY - (1 << 32), KEY_LANES)
    for offset in range(first, stop, KEY_LANES):
        held = load(keys, offset, KEY_LANES)
        store(keys, offset, minimum(held, maximum(shift_in(before, held), new)))
        before = held


@inline
def holds(keys: Array, first: int, stop: int, row: int) -> bool:
    """By id alone: two kernels may round the cost of one point differently."""
    found, wanted, empty = 0, splat(np.int32(row), KEY_LANES), splat(np.int64(EMPTY), KEY_LANES)
    for offset in range(first, stop, KEY_LANES):
        held = load(keys, offset, KEY_LANES)
        found |= equal(low_halves(held), wanted) & less(held, empty)
    return found != 0


@step
def select(keys: Array, rank: int) -> None:
    """Put the `rank`-th of distinct keys in its place, the smaller ones before it."""
    first, last, state = 0, len(keys) - 1, 1
    while first < last:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        chosen = first + (state * (last - first + 1) >> 31)
        pivot, keys[chosen] = keys[chosen], keys[last]
        smaller = first
        for at in range(first, last):  # swapping every time leaves no branch to mispredict
            key = item(keys, at)
            keys[np.uint64(at)], keys[np.uint64(smaller)] = item(keys, smaller), key
            smaller += key < pivot
        keys[last] = keys[smaller]
        keys[smaller] = pivot
        if smaller >= rank:
            last = smaller - 1
        if smaller <= rank:
            first = smaller + 1


@step
def sort(keys: Array, run: Array) -> None:
    """Split into ever shorter runs, then sort each by insertion. `run` is room for SHORT keys."""
    size = 32
    while size < len(keys):
        size *= 2
    while size > 32:
        for first in range(0, len(keys) - size // 2, size):
            select(keys[first : first + size], size // 2)
        size //= 2
    for first in range(0, len(keys), size):
        part = keys[first : first + size]
        for at in range(size):
            run[at] = EMPTY
        for at in range(len(part)):
            insert(run, 0, size, part[at])
        for at in range(len(part)):
            part[at] = run[at]
