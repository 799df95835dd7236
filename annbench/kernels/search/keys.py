"""Keys: an int64 with a cost above and an id below, so that it sorts by cost."""

import numpy as np

from annbench.kernels.codecs.codec import FAR, cost_value, float_cost
from annbench.kernels.simd.compiling import inline, step
from annbench.kernels.simd.memory import Array, round_up
from annbench.kernels.simd.vector import (
    Vector,
    equal,
    item,
    largest,
    less,
    load,
    low_halves,
    maximum,
    minimum,
    ones_in,
    shift_in,
    smallest,
    splat,
    store,
    store_chosen,
)

KEY_LANES = 8
EMPTY = FAR << 32
LEAST = -EMPTY - (1 << 32)
SHORT = 96
"""Up to this many keys that come one by one are best kept sorted."""
RUN = 128
_LAST = 2**63 - 1
_COUNTED = 2048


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
def inserted(before: Vector, held: Vector, new: Vector) -> Vector:
    """Each place takes the median of its key, its left neighbour's and the new one: no branch."""
    return minimum(held, maximum(shift_in(before, held), new))


@inline
def insert(keys: Array, first: int, stop: int, key: int) -> None:
    new, before = splat(key, KEY_LANES), splat(LEAST, KEY_LANES)
    for offset in range(first, stop, KEY_LANES):
        held = load(keys, offset, KEY_LANES)
        store(keys, offset, inserted(before, held, new))
        before = held


@inline
def holds(keys: Array, first: int, stop: int, row: int) -> bool:
    """By id alone: two kernels may round the cost of one point differently."""
    found, wanted, empty = 0, splat(np.int32(row), KEY_LANES), splat(np.int64(EMPTY), KEY_LANES)
    for offset in range(first, stop, KEY_LANES):
        held = load(keys, offset, KEY_LANES)
        found |= equal(low_halves(held), wanted) & less(held, empty)
    return found != 0


@inline
def _partition(keys: Array, first: int, stop: int, pivot: int) -> int:
    """Move the keys below `pivot` to the front. Swapping every time leaves no branch to miss."""
    for at in range(first, stop):
        key = item(keys, at)
        keys[np.uint64(at)], keys[np.uint64(first)] = item(keys, first), key
        first += key < pivot
    return first


@inline
def _count_below(keys: Array, limit: int) -> int:
    """There must be KEY_LANES keys or more."""
    limits, last = splat(limit, KEY_LANES), len(keys) - KEY_LANES
    count = ones_in(less(load(keys, last, KEY_LANES), limits) >> -last % KEY_LANES)
    for offset in range(0, last, KEY_LANES):
        count += ones_in(less(load(keys, offset, KEY_LANES), limits))
    return int(count)


@step
def limit_for(keys: Array, least: int, most: int) -> int:
    """A limit with `least` to `most` keys below it, by bisection, since counting is all SIMD.

    There must be KEY_LANES keys or more. Equal keys may take the count past `most`.
    """
    lows = highs = load(keys, len(keys) - KEY_LANES, KEY_LANES)
    for offset in range(0, len(keys) - KEY_LANES, KEY_LANES):
        held = load(keys, offset, KEY_LANES)
        lows, highs = minimum(lows, held), maximum(highs, held)
    low, high, found = smallest(lows), largest(highs) + 1, len(keys)
    while not least <= found <= most and low + 1 < high:
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        found = _count_below(keys, middle)
        low, high = (middle, high) if found < least else (low, middle)
    return int(high)


@step
def keep_below(keys: Array, count: int, limit: int) -> int:
    """Of the first `count` keys, after which there must be room for KEY_LANES more."""
    kept, limits = 0, splat(limit, KEY_LANES)
    for offset in range(0, count, KEY_LANES):
        held, present = load(keys, offset, KEY_LANES), (1 << min(count - offset, KEY_LANES)) - 1
        kept = store_chosen(keys, kept, held, less(held, limits) & present)
    return kept


@inline
def _gather_least(keys: Array, count: int) -> None:
    _partition(keys, 0, len(keys), limit_for(keys, count, count))
    last, at = item(keys, 0), 0
    for place in range(count):
        last = max(last, item(keys, place))
    while item(keys, at) != last:
        at += 1
    keys[at], keys[count - 1] = keys[count - 1], last


@step
def select(keys: Array, rank: int) -> None:
    """Put the `rank`-th of distinct keys in its place, the smaller ones before it."""
    first, last, state = 0, len(keys) - 1, 1
    if KEY_LANES <= len(keys) <= _COUNTED:
        _gather_least(keys, rank + 1)
        return
    while first < last:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        chosen = first + (state * (last - first + 1) >> 31)
        pivot, keys[chosen] = keys[chosen], keys[last]
        smaller = _partition(keys, first, last, pivot)
        keys[last] = keys[smaller]
        keys[smaller] = pivot
        if smaller >= rank:
            last = smaller - 1
        if smaller <= rank:
            first = smaller + 1


@step
def sort(keys: Array, run: Array) -> None:
    """Split distinct keys into runs, and rank each by counting. `run` is room for RUN keys."""
    size = RUN
    while size < len(keys):
        size *= 2
    while size > RUN:
        for first in range(0, len(keys) - size // 2, size):
            select(keys[first : first + size], size // 2)
        size //= 2
    for first in range(0, len(keys), RUN):
        count = min(RUN, len(keys) - first)
        padded = run[: round_up(count, KEY_LANES)]
        for at in range(len(padded)):
            padded[at] = keys[first + at] if at < count else _LAST
        for at in range(count):
            keys[first + _count_below(padded, padded[at])] = padded[at]
