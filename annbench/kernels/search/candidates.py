"""A query's cheapest points so far: a sorted row of int64 keys, cost above and id below."""

import numpy as np

from annbench.kernels.codecs.codec import FAR
from annbench.kernels.simd.compiling import inline, stage
from annbench.kernels.simd.memory import Array, round_up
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


@stage
def new_candidates(count: int, length: int) -> Array:
    """`count` empty lists of at least `length` keys."""
    return np.full((count, round_up(length, KEY_LANES)), EMPTY, np.int64)


@inline
def make_key(cost: int | np.int32, row: int) -> int:
    return int(np.int64(cost) << 32 | np.int64(row))


@inline
def key_row(key: int) -> int:
    return key & 0xFFFFFFFF


@inline
def cost_to_beat(lists: Array, query: int) -> np.int32:
    return np.int32(item(lists, (query + 1) * lists.shape[1] - 1) >> 32)


@inline
def insert(lists: Array, query: int, key: int) -> None:
    """Each place takes the median of its key, its left neighbour's and the new one: no branch."""
    new, before = splat(key, KEY_LANES), splat(-EMPTY - (1 << 32), KEY_LANES)
    for offset in range(query * lists.shape[1], (query + 1) * lists.shape[1], KEY_LANES):
        keys = load(lists, offset, KEY_LANES)
        store(lists, offset, minimum(keys, maximum(shift_in(before, keys), new)))
        before = keys


@inline
def holds(lists: Array, query: int, row: int) -> bool:
    """By id alone: two kernels may round the cost of one point differently."""
    found, wanted, empty = 0, splat(np.int32(row), KEY_LANES), splat(np.int64(EMPTY), KEY_LANES)
    for offset in range(query * lists.shape[1], (query + 1) * lists.shape[1], KEY_LANES):
        keys = load(lists, offset, KEY_LANES)
        found |= equal(low_halves(keys), wanted) & less(keys, empty)
    return found != 0
