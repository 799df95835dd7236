"""Exact search under jaccard on packed bits, which chemists call Tanimoto search.

Let a row have `a` bits set and a query `b`, and let them differ in `x`. They share
`(a + b - x) / 2`, so their distance is `2 x / (a + b + x)`. Hamming's tile gives `x`.

Rows are laid out by their number of bits. Since `x` is at least `|a - b|`, whole blocks are
ruled out unread (Swamidass and Baldi, 2007).
"""

import math
from typing import NamedTuple

import numpy as np

from annbench._util.arrays import Ids
from annbench.errors import InputError
from annbench.kernels.codecs.bits import bits_alone
from annbench.kernels.codecs.codec import id_at
from annbench.kernels.search.heap import Heaps, new_heaps, replace_farthest, sort_heap
from annbench.kernels.search.leaves import Leaves, make_leaves
from annbench.kernels.search.selectors import NO_MASK, Mask
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.cpu import CPU
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.scratch import on_stack
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.tile import GROUP, group_from
from annbench.kernels.simd.vector import WIDTH, Vector, below, first_lane, from_bits, lane, splat

_AT_ONCE = 64
"""Queries that pass over a block together. Few enough to have about the same number of bits."""


class SortedBits(NamedTuple):
    leaves: Leaves  # one leaf of all the rows, fewest bits first
    counts: Array  # (rows,) the bits set in each, in that order


class Queries(NamedTuple):
    codes: Array
    counts: Array  # (queries,) the bits set in each
    nearest: Heaps


class TanimotoSegment:
    def __init__(self, vectors: Array, metric: str, threads: int) -> None:
        codec, codes = bits_alone(vectors)
        counts = _bits_set(vectors)
        order = np.argsort(counts, kind="stable")
        leaves = make_leaves(codec, codes, order, np.array([len(codes)]), None, threads)
        self._rows = SortedBits(leaves, counts[order])
        self._bytes = vectors.shape[1]
        self._threads = threads

    def describe(self) -> dict[str, object]:
        return {"codec": "Bits", "instruction_set": CPU.name}

    def rebind(self, vectors: Array) -> None:
        """The blocks hold all that it needs."""

    def search(self, queries: Array, k: int, allowed: Array) -> Ids:
        if k < 1 or queries.shape[1:] != (self._bytes,):
            raise InputError(f"expected k of 1 or more and queries of {self._bytes} bytes each")
        _, codes = bits_alone(queries)
        counts = _bits_set(queries)
        order = np.argsort(counts, kind="stable")
        out = np.empty((len(queries), k), np.int32)

        def answer(part: slice) -> None:
            chosen = order[part]
            found = np.empty((len(chosen), k), np.int32)
            # The nearest rows have about as many bits as the query, so the scan starts there.
            place = int(self._rows.counts.searchsorted(counts[chosen[len(chosen) // 2]]))
            _search(self._rows, codes[chosen], counts[chosen], place // WIDTH, allowed, found)
            out[chosen] = found

        if len(out):
            in_slices(answer, len(out), self._threads, _AT_ONCE)
        return out

    def among(self, vectors: Array, rows: Ids, queries: Array, k: int) -> Ids:
        found = TanimotoSegment(vectors[rows], "jaccard", self._threads).search(queries, k, NO_MASK)
        return np.append(rows, np.int32(-1))[found]


def _bits_set(packed: Array) -> Array:
    return np.asarray(np.bitwise_count(packed).sum(axis=1, dtype=np.int32))


@kernel
def _search(
    rows: SortedBits, codes: Array, counts: Array, start: int, allowed: Array, out: Array
) -> None:
    """Scan the blocks outwards from `start`, on both sides in turn."""
    queries = Queries(codes, counts, new_heaps(on_stack(), out))
    blocks = len(rows.leaves.blocks.points)
    for turn in range(2 * blocks + 1):
        block = start + turn // 2
        if turn % 2:
            block = start - 1 - turn // 2
        if 0 <= block < blocks:
            for first in range(0, len(codes), GROUP):
                _scan_block(rows, block, queries, first, Mask(allowed))
    for query in range(len(out)):
        sort_heap(queries.nearest.distances[query], out[query], out.shape[1])


@inline
def _scan_block(rows: SortedBits, block: int, queries: Queries, first: int, mask: Mask) -> None:
    """For the group of queries that begins at `first`."""
    size = min(GROUP, len(queries.counts) - first)
    fewest = rows.counts[block * WIDTH]
    most = rows.counts[min((block + 1) * WIDTH, len(rows.counts)) - 1]
    within_reach = False
    for query in range(first, first + size):
        least_differing = max(fewest - queries.counts[query], queries.counts[query] - most)
        within_reach |= least_differing < _differing_limit(queries, query, most)
    if not within_reach:
        return
    group = group_from(first, len(queries.counts))
    tile = rows.leaves.codec.score_block(rows.leaves.blocks, block, queries.codes, group)
    for member in range(size):
        limit = np.float32(_differing_limit(queries, first + member, most))
        passing = below(tile[member], splat(limit, WIDTH))
        _measure(rows, block, tile[member], passing, queries, first + member, mask)


@inline
def _differing_limit(queries: Queries, query: int, most: int) -> float:
    """A row of at most `most` bits that differs in more cannot be among the query's nearest."""
    farthest = min(queries.nearest.distances[query, 0], 1.0)
    limit: float = farthest * (most + queries.counts[query]) / (2 - farthest)
    # Halfway between two counts, rounding to float32 changes no comparison.
    return math.floor(limit + 1e-6) + 0.5


@inline
def _measure(
    rows: SortedBits,
    block: int,
    differing: Vector,
    passing: int,
    queries: Queries,
    query: int,
    mask: Mask,
) -> None:
    """Offer the rows in the lanes of `passing` to the query's heap."""
    distances = queries.nearest.distances[query]
    ids = queries.nearest.ids[query]
    while passing:
        slot = first_lane(passing)
        passing &= passing - 1
        both = rows.counts[block * WIDTH + slot] + queries.counts[query]
        shared = (both - np.int64(from_bits(lane(differing, slot)))) // 2
        distance = 1 - shared / max(both - shared, 1)
        row = id_at(rows.leaves.blocks, block, slot)
        if distance < distances[0] and mask.admits(query, row):
            replace_farthest(distances, ids, len(ids), distance, row)
