"""The innermost loop of every scan: a block of WIDTH points against four queries.

Coordinates travel in 32-bit words, each holding four bytes or one float. A block is laid out
[word][point], so that one vector holds the same word of all its points.
"""

from typing import TypeAlias

import numpy as np

from annbench.kernels.simd.compiling import inline
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.vector import WIDTH, Vector, add, dot4, item, load, multiply_add, splat

GROUP = 4
Group: TypeAlias = tuple[int, int, int, int]
Tile: TypeAlias = tuple[Vector, Vector, Vector, Vector]


@inline
def group_from(first: int, count: int) -> Group:
    """Four consecutive rows; past `count`, the last one repeats."""
    last = count - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@inline
def group_among(rows: Array, first: int, stop: int) -> Group:
    """The same for the rows that `rows[first:stop]` lists."""
    a, b, c, d = group_from(first, stop)
    return item(rows, a), item(rows, b), item(rows, c), item(rows, d)


@inline
def products(
    integers: bool, blocks: Array, block: int, queries: Array, group: Group, start: Vector
) -> Tile:
    """`start` plus the dot products, of bytes or of floats. Callers pass a constant `integers`."""
    words, stride = blocks.shape[1], queries.shape[1]
    if integers and group[0] == group[3] and words % GROUP == 0:
        alone = _lone_products(blocks, block, queries, group[0], start)
        return alone, alone, alone, alone
    a = b = c = d = start
    for word in range(words):
        points = load(blocks, (block * words + word) * WIDTH, WIDTH)
        a = _accumulate(integers, a, splat(item(queries, group[0] * stride + word), WIDTH), points)
        b = _accumulate(integers, b, splat(item(queries, group[1] * stride + word), WIDTH), points)
        c = _accumulate(integers, c, splat(item(queries, group[2] * stride + word), WIDTH), points)
        d = _accumulate(integers, d, splat(item(queries, group[3] * stride + word), WIDTH), points)
    return a, b, c, d


@inline
def _accumulate(integers: bool, sums: Vector, query: Vector, points: Vector) -> Vector:
    return dot4(sums, query, points) if integers else multiply_add(sums, query, points)


@inline
def _lone_products(blocks: Array, block: int, queries: Array, query: int, start: Vector) -> Vector:
    """For one query, the four sums share out the words, so that none waits for another."""
    words = blocks.shape[1]
    a = start
    b = c = d = splat(np.int32(0), WIDTH)
    for word in range(0, words, GROUP):
        own, at = query * queries.shape[1] + word, (block * words + word) * WIDTH
        a = dot4(a, splat(item(queries, own), WIDTH), load(blocks, at, WIDTH))
        b = dot4(b, splat(item(queries, own + 1), WIDTH), load(blocks, at + WIDTH, WIDTH))
        c = dot4(c, splat(item(queries, own + 2), WIDTH), load(blocks, at + 2 * WIDTH, WIDTH))
        d = dot4(d, splat(item(queries, own + 3), WIDTH), load(blocks, at + 3 * WIDTH, WIDTH))
    return add(add(a, b), add(c, d))
