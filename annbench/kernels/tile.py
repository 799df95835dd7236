"""The innermost loop of every scan: a panel of WIDTH points against four queries.

Coordinates travel in 32-bit words, each holding four bytes or one float. A panel is laid out
[word][point], so that one vector holds the same word of all its points.
"""

from typing import TypeAlias

from annbench.kernels.compiling import inline
from annbench.kernels.memory import Array
from annbench.kernels.simd import WIDTH, Vector, dot4, item, load, multiply_add, splat

GROUP = 4
Group: TypeAlias = tuple[int, int, int, int]
Tile: TypeAlias = tuple[Vector, Vector, Vector, Vector]


@inline
def group_from(first: int, count: int) -> Group:
    """Four consecutive rows; past `count`, the last one repeats."""
    last = count - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@inline
def accumulate(in_bytes: bool, sums: Vector, query: Vector, points: Vector) -> Vector:
    return dot4(sums, query, points) if in_bytes else multiply_add(sums, query, points)


@inline
def products(
    in_bytes: bool, panels: Array, panel: int, queries: Array, group: Group, start: Vector
) -> Tile:
    """`start` plus the dot products. Pass a constant `in_bytes`: it leaves the loop unbranched."""
    words, stride = panels.shape[1], queries.shape[1]
    a = b = c = d = start
    for word in range(words):
        points = load(panels, (panel * words + word) * WIDTH, WIDTH)
        a = accumulate(in_bytes, a, splat(item(queries, group[0] * stride + word), WIDTH), points)
        b = accumulate(in_bytes, b, splat(item(queries, group[1] * stride + word), WIDTH), points)
        c = accumulate(in_bytes, c, splat(item(queries, group[2] * stride + word), WIDTH), points)
        d = accumulate(in_bytes, d, splat(item(queries, group[3] * stride + word), WIDTH), points)
    return a, b, c, d
