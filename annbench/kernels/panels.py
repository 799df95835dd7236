"""Coded points, laid out for the tile, and their costs to queries."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.compiling import inline, kernel
from annbench.kernels.distances import IP
from annbench.kernels.memory import Array, aligned_zeros, prefetch_row
from annbench.kernels.simd import WIDTH, from_bits, load, sortable, to_bits
from annbench.kernels.space import Space
from annbench.kernels.threads import in_slices
from annbench.kernels.tile import Group, Tile, products

FAR = 0x7F800000
"""The cost of padding, above every real one. As a float's bits, it is infinity."""

# One row of a panel's header each.
BIAS = 0
ID = 1


class Panels(NamedTuple):
    points: Array  # (panels, words, WIDTH) int32
    headers: Array  # (panels, 2, WIDTH) int32; padding has id -1


def padded(ids: Array) -> Array:
    """`ids`, filled up with -1 to whole panels."""
    return np.concatenate([ids, np.full(-len(ids) % WIDTH, -1)], dtype=np.int32)


def pack(
    space: Space, codes: Array, slots: Array, penalties: Array | None = None, threads: int = 1
) -> Panels:
    """Lay out the rows that `slots` names. `penalties` add to the rows' squared distances."""
    rows = slots.reshape(-1, WIDTH)
    points = aligned_zeros((len(rows), space.words, WIDTH), np.int32)
    headers = aligned_zeros((len(rows), 2, WIDTH), np.int32)
    headers[:, ID] = rows
    extra = np.zeros(len(codes)) if penalties is None else penalties
    in_slices(lambda s: _fill(space, codes, extra, points[s], headers[s]), len(rows), threads)
    return Panels(points, headers)


@kernel
def _fill(space: Space, codes: Array, penalties: Array, points: Array, headers: Array) -> None:
    point = np.empty(space.words, np.int32)
    for panel in range(len(points)):
        for slot in range(WIDTH):
            prefetch_row(codes, max(headers[panel, ID, slot], 0))
        for slot in range(WIDTH):
            row = headers[panel, ID, slot]
            headers[panel, BIAS, slot] = FAR
            if row >= 0:
                headers[panel, BIAS, slot] = to_point(space, codes[row], penalties[row], point)
                for word in range(space.words):
                    points[panel, word, slot] = point[word]


@inline
def to_point(space: Space, code: Array, penalty: float, point: Array) -> np.int32:
    """Write a code's plain coordinates, and return the bias from which its costs start."""
    weight = 0.0 if space.metric == IP else 0.5
    square = 0.0
    if not space.in_bytes:
        for word in range(len(code)):
            point[word] = to_bits(-from_bits(code[word]))
            square += np.float64(from_bits(code[word])) ** 2
        return np.int32(to_bits(np.float32(weight * (square + penalty))))
    octets, signed = code.view(np.uint8), point.view(np.int8)
    whole_square = total = 0
    for axis in range(len(octets)):
        value = 128 - int(np.int64(octets[axis]))
        signed[axis] = value
        whole_square += value * value
        total += value
    # A query's bytes are 128 too high, which the second term takes back.
    return np.int32(int(weight * (whole_square + min(penalty, 1e9))) - 128 * total)


@inline
def costs(in_bytes: bool, panels: Panels, panel: int, codes: Array, group: Group) -> Tile:
    """Per query, int32 that sort as its distances to the panel's points."""
    bias = load(panels.headers, (2 * panel + BIAS) * WIDTH, WIDTH)
    if in_bytes:
        return products(True, panels.points, panel, codes, group, bias)
    a, b, c, d = products(False, panels.points, panel, codes, group, bias)
    return sortable(a), sortable(b), sortable(c), sortable(d)


@inline
def float_cost(value: float | np.float32) -> np.int32:
    """An int32 that sorts as `value` does."""
    return np.int32(sortable(to_bits(np.float32(value))))


@inline
def cost_value(cost: int | np.int32) -> np.float32:
    """The inverse of `float_cost`."""
    return np.float32(from_bits(sortable(np.int32(cost))))
