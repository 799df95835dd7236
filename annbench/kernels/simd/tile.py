"""The innermost loop of every scan: a block of WIDTH points against four queries.

Coordinates travel in 32-bit words, each holding four bytes or one float. A block is laid out
[word][point], so that one vector holds the same word of all its points.
"""

import numpy as np

from annbench.kernels.simd.byte_products import dot4
from annbench.kernels.simd.compiling import inline
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.vector import (
    WIDTH,
    Vector,
    add,
    item,
    load,
    magnitudes,
    minus,
    multiply_add,
    ones_in,
    plus,
    splat,
    xor,
)

BYTE_PRODUCTS, PRODUCTS, SQUARED_DIFFERENCES, DIFFERENCES, DIFFERING_BITS = range(5)
GROUP = 4
type Group = tuple[int, int, int, int]
type Tile = tuple[Vector, Vector, Vector, Vector]
"""Declared as int32, whatever its lanes hold."""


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
def splat_column(table: Array, group: Group, column: int) -> Tile:
    """For each row of the group, its value in that column in every lane."""
    stride = table.shape[1]
    return (
        splat(item(table, group[0] * stride + column), WIDTH),
        splat(item(table, group[1] * stride + column), WIDTH),
        splat(item(table, group[2] * stride + column), WIDTH),
        splat(item(table, group[3] * stride + column), WIDTH),
    )


@inline
def sums(
    kind: int,
    blocks: Array,
    block: int,
    queries: Array,
    group: Group,
    start: Tile,
    skipped: int = 0,
) -> Tile:
    """`start` plus the sum over the queries' words after `skipped`. `kind` must be a constant."""
    words, (a, b, c, d) = blocks.shape[1], start
    for word in range(words):
        points = load(blocks, (block * words + word) * WIDTH, WIDTH)
        own = splat_column(queries, group, skipped + word)
        a, b = accumulate(kind, a, points, own[0]), accumulate(kind, b, points, own[1])
        c, d = accumulate(kind, c, points, own[2]), accumulate(kind, d, points, own[3])
    return a, b, c, d


@inline
def accumulate(kind: int, total: Vector, points: Vector, query: Vector) -> Vector:
    if kind == BYTE_PRODUCTS:
        return dot4(total, points, query)
    if kind == PRODUCTS:
        return multiply_add(total, points, query)
    if kind == DIFFERING_BITS:
        return add(total, ones_in(xor(points, query)))
    gaps = minus(points, query)
    if kind == DIFFERENCES:
        return plus(total, magnitudes(gaps))
    return multiply_add(total, gaps, gaps)


@inline
def zeros() -> Tile:
    nothing = splat(np.int32(0), WIDTH)
    return nothing, nothing, nothing, nothing


@inline
def lone_sum(
    kind: int, blocks: Array, block: int, queries: Array, query: int, start: Vector
) -> Vector:
    """For one query, the four sums share out the words, so that none waits for another."""
    words, own = blocks.shape[1], query * queries.shape[1]
    first, a, (_, b, c, d) = block * words, start, zeros()
    for word in range(0, words - 3, GROUP):
        a = _with_word(kind, a, blocks, first + word, queries, own + word)
        b = _with_word(kind, b, blocks, first + word + 1, queries, own + word + 1)
        c = _with_word(kind, c, blocks, first + word + 2, queries, own + word + 2)
        d = _with_word(kind, d, blocks, first + word + 3, queries, own + word + 3)
    for word in range(words & -GROUP, words):
        a = _with_word(kind, a, blocks, first + word, queries, own + word)
    return add(add(a, b), add(c, d)) if kind == BYTE_PRODUCTS else plus(plus(a, b), plus(c, d))


@inline
def _with_word(
    kind: int, total: Vector, blocks: Array, word: int, queries: Array, own: int
) -> Vector:
    return accumulate(
        kind, total, load(blocks, word * WIDTH, WIDTH), splat(item(queries, own), WIDTH)
    )
