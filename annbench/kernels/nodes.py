"""Coded points stored one by one, for searches that jump from point to point."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.compiling import inline, kernel
from annbench.kernels.memory import Array, aligned_zeros, prefetch_row
from annbench.kernels.panels import to_point
from annbench.kernels.simd import (
    LINE,
    dot4,
    float_total,
    from_bits,
    item,
    load,
    multiply_add,
    prefetch,
    sortable,
    splat,
    to_bits,
    total,
)
from annbench.kernels.space import Space
from annbench.kernels.threads import in_slices


class Nodes(NamedTuple):
    """Coded points, one per row of whole cache lines."""

    points: Array
    biases: Array


def make_nodes(space: Space, codes: Array, penalties: Array, threads: int) -> Nodes:
    points, biases = aligned_zeros(codes.shape, np.int32), np.empty(len(codes), np.int32)
    in_slices(
        lambda s: _fill(space, codes[s], penalties[s], points[s], biases[s]), len(codes), threads
    )
    return Nodes(points, biases)


@kernel
def _fill(space: Space, codes: Array, penalties: Array, points: Array, biases: Array) -> None:
    for row in range(len(codes)):
        biases[row] = to_point(space, codes[row], penalties[row], points[row])


@inline
def node_cost(in_bytes: bool, nodes: Nodes, row: int, codes: Array, query: int) -> np.int32:
    """What `panels.costs` gives, for one point."""
    words, sums = codes.shape[1], splat(np.int32(0), LINE)
    if in_bytes:
        for word in range(0, words, LINE):
            point = load(nodes.points, row * words + word, LINE)
            sums = dot4(sums, load(codes, query * words + word, LINE), point)
        return np.int32(item(nodes.biases, row) + total(sums))
    for word in range(0, words, LINE):
        point = load(nodes.points, row * words + word, LINE)
        sums = multiply_add(sums, load(codes, query * words + word, LINE), point)
    return np.int32(sortable(to_bits(from_bits(item(nodes.biases, row)) + float_total(sums))))


@inline
def prefetch_node(nodes: Nodes, row: int) -> None:
    prefetch_row(nodes.points, row)
    prefetch(nodes.biases, row)
