"""The two heavy steps of a search as Triton kernels.

Float16 products run on the tensor cores. Only the least bound of each group of rows leaves the
chip, so the matrix of all queries by all rows is never written.
"""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from annbench.gpu.frame import Rounded, Rows
from annbench.gpu.plain import PlainSteps

GROUP_SIZES = (2, 8, 32)
"""Each is a kernel to compile, so they are few."""


class Tile(NamedTuple):
    """The part of the product that one program holds at a time."""

    queries: int
    rows: int
    axes: int
    repeats: int
    """A program takes so many tiles of rows, one after another."""
    warps: int
    stages: int


SHORT = Tile(queries=128, rows=128, axes=128, repeats=8, warps=4, stages=2)
LONG = Tile(queries=128, rows=256, axes=64, repeats=1, warps=8, stages=3)


class FusedSteps(PlainSteps):
    """Float16 products bound the distances of a group of rows."""

    dtype = torch.float16
    row_multiple = 1024

    def __init__(self, dimensions: int, metric: str) -> None:
        super().__init__(dimensions, metric)
        self.candidate_bytes = 0
        if dimensions <= SHORT.axes:
            self._tile = SHORT._replace(axes=max(16, triton.next_power_of_2(dimensions)))
        else:
            self._tile = LONG
        self.width = triton.cdiv(dimensions, self._tile.axes) * self._tile.axes

    def compile(self, rows: Rows) -> None:
        """Run every kernel that a search of such rows may need."""
        values = rows.given.new_zeros((len(rows.given), self.width), dtype=self.dtype)
        for group_size in GROUP_SIZES:
            self.bounds(values[:1], Rounded(values, rows.penalties.float()), group_size)
        first_row = rows.given.new_zeros((1, 1), dtype=torch.int64)
        self.distances(rows.given[:1].double(), rows, first_row)

    def group_size(self, rows: int, k: int) -> int:
        """Larger groups give fewer bounds to write and read, and more rows to measure.

        For each query those are `2 * rows / size` and about `k * size * width` values.
        """
        best = math.sqrt(2 * rows / (k * self.width))
        return min(GROUP_SIZES, key=lambda size: abs(math.log(size / best)))

    def bounds(self, queries: Tensor, rows: Rounded, group_size: int) -> Tensor:
        tile = self._tile
        row_count = len(rows.values)
        out = queries.new_empty((len(queries), row_count // group_size), dtype=torch.float32)
        query_tiles = triton.cdiv(len(queries), tile.queries)
        programs = query_tiles * row_count // (tile.rows * tile.repeats)
        _least_bounds[(programs,)](
            queries,
            rows.values,
            rows.offsets,
            out,
            len(queries),
            out.shape[1],
            WIDTH=self.width,
            GROUP=group_size,
            QUERIES=tile.queries,
            ROWS=tile.rows,
            AXES=tile.axes,
            REPEATS=tile.repeats,
            num_warps=tile.warps,
            num_stages=tile.stages,
        )
        return out

    def distances(self, points: Tensor, rows: Rows, candidates: Tensor) -> Tensor:
        dimensions = points.shape[1]
        out = torch.empty_like(candidates, dtype=torch.float64)
        axes = min(triton.next_power_of_2(dimensions), 128)
        at_once = 2048 // axes
        programs = len(points) * triton.cdiv(candidates.shape[1], at_once)
        _distances[(programs,)](
            points,
            rows.given,
            rows.factors,
            candidates,
            out,
            candidates.shape[1],
            DIMENSIONS=dimensions,
            INNER_PRODUCT=self._metric == "ip",
            CANDIDATES=at_once,
            AXES=axes,
        )
        return out


# Triton would compile again for a count that is 1, or a multiple of 16.
@triton.jit(do_not_specialize=["query_count"])
def _least_bounds(
    queries: tl.tensor,
    rows: tl.tensor,
    offsets: tl.tensor,
    out: tl.tensor,
    query_count: tl.tensor,
    group_count: tl.tensor,
    WIDTH: tl.constexpr,
    GROUP: tl.constexpr,
    QUERIES: tl.constexpr,
    ROWS: tl.constexpr,
    AXES: tl.constexpr,
    REPEATS: tl.constexpr,
) -> None:
    # Programs that run together take the same rows, which are then read from memory only once.
    query_tiles = tl.cdiv(query_count, QUERIES)
    query_ids = tl.program_id(0) % query_tiles * QUERIES + tl.arange(0, QUERIES)
    first_row = (tl.program_id(0) // query_tiles).to(tl.int64) * (REPEATS * ROWS)
    axes = tl.arange(0, AXES)
    # Places past the last query repeat it, and are not stored.
    own_queries = queries + tl.minimum(query_ids, query_count - 1)[:, None] * WIDTH + axes[None, :]
    own_out = out + query_ids.to(tl.int64)[:, None] * group_count
    if WIDTH == AXES:
        whole_queries = tl.load(own_queries)
    for repeat in range(REPEATS):
        start = first_row + repeat * ROWS
        own_rows = rows + start * WIDTH + tl.arange(0, ROWS)[None, :] * WIDTH + axes[:, None]
        if WIDTH == AXES:
            products = tl.dot(whole_queries, tl.load(own_rows))
        else:
            products = tl.zeros((QUERIES, ROWS), tl.float32)
            for axis in range(0, WIDTH, AXES):
                products = tl.dot(tl.load(own_queries + axis), tl.load(own_rows + axis), products)
        bounds = tl.load(offsets + start + tl.arange(0, ROWS))[None, :] - products
        least = tl.min(tl.reshape(bounds, (QUERIES, ROWS // GROUP, GROUP)), axis=2)
        groups = start // GROUP + tl.arange(0, ROWS // GROUP)
        tl.store(own_out + groups[None, :], least, mask=query_ids[:, None] < query_count)


@triton.jit(do_not_specialize=["candidate_count"])
def _distances(
    points: tl.tensor,
    rows: tl.tensor,
    factors: tl.tensor,
    candidates: tl.tensor,
    out: tl.tensor,
    candidate_count: tl.tensor,
    DIMENSIONS: tl.constexpr,
    INNER_PRODUCT: tl.constexpr,
    CANDIDATES: tl.constexpr,
    AXES: tl.constexpr,
) -> None:
    parts = tl.cdiv(candidate_count, CANDIDATES)
    query = (tl.program_id(0) // parts).to(tl.int64)
    places = tl.program_id(0) % parts * CANDIDATES + tl.arange(0, CANDIDATES)
    wanted = places < candidate_count
    ids = tl.load(candidates + query * candidate_count + places, mask=wanted, other=0)
    own_factors = tl.load(factors + ids)[:, None]
    sums = tl.zeros((CANDIDATES, AXES), tl.float64)
    for first in range(0, DIMENSIONS, AXES):
        axes = first + tl.arange(0, AXES)[None, :]
        point = tl.load(points + query * DIMENSIONS + axes, mask=axes < DIMENSIONS, other=0)
        given = tl.load(rows + ids[:, None] * DIMENSIONS + axes, mask=axes < DIMENSIONS, other=0)
        if INNER_PRODUCT:
            sums -= given.to(tl.float64) * point
        else:
            gaps = given.to(tl.float64) * own_factors - point
            sums += 0.5 * gaps * gaps
    tl.store(out + query * candidate_count + places, tl.sum(sums, axis=1), mask=wanted)
