"""Exact search with no index: the queries are laid out in blocks, and the rows stream past them."""

import math

import numpy as np

from annbench._util.arrays import Ids, Readable, Vectors
from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.bounds import Bound, Thresholds, new_thresholds, slack, tighten
from annbench.kernels.codecs.codec import Blocks
from annbench.kernels.codecs.encoding import STATISTICS, encode
from annbench.kernels.distances import nearest_of, true_distance
from annbench.kernels.search.heap import Heaps, replace_farthest
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, frozen
from annbench.kernels.simd.scratch import HEAP, on_stack, zeroed
from annbench.kernels.simd.tile import GROUP, group_from
from annbench.kernels.simd.vector import WIDTH, below, first_lane, item, load, plus, splat

_CHUNK = 128  # rows, which stay in the cache while all queries meet them
_VALUES = 2**18  # handed to the kernel at once
_NO_CODES = np.empty((0, 0), np.int32)


def scan_plainly(
    bound: Bound,
    vectors: Readable,
    queries: Vectors,
    k: int,
    rows: Ids | None = None,
    codes: Array = _NO_CODES,
) -> Ids:
    """Among `rows`, or all. They are coded as they pass, unless `codes` holds them.

    The codec must not project.
    """
    limits = new_thresholds(HEAP, bound, queries := frozen(queries))
    blocks = pack(bound.codec, limits.codes, padded(np.arange(len(queries))))
    out = np.full((len(queries), k), -1, np.int32)
    nearest, count = Heaps(np.full(out.shape, np.inf), out), len(vectors if rows is None else rows)
    # In a scattered order, sorted rows cannot make every point the nearest so far.
    size = _CHUNK * max(1, _VALUES // _CHUNK // queries.shape[1])
    for start in size * np.random.default_rng(0).permutation(math.ceil(count / size)):
        part = slice(start, start + size) if rows is None else rows[start : start + size]
        own = codes[part] if len(codes) else codes
        _scan_chunks(bound, frozen(vectors[part]), own, start, queries, blocks, limits, nearest)
    found = nearest_of(out, nearest.distances, k)
    return found if rows is None else np.append(rows, np.int32(-1))[found]


@kernel
def _scan_chunks(
    bound: Bound,
    vectors: Array,
    stored: Array,
    first: int,
    queries: Array,
    blocks: Blocks,
    limits: Thresholds,
    nearest: Heaps,
) -> None:
    scratch = on_stack()
    fresh = zeroed(scratch, (_CHUNK, bound.codec.stride), np.int32)
    statistics = zeroed(scratch, (_CHUNK, STATISTICS), np.float64)
    for start in range(0, len(vectors), _CHUNK):
        rows = vectors[start : start + _CHUNK]
        if len(stored):
            codes = stored[start : start + _CHUNK]
        else:
            codes = fresh[: len(rows)]
            encode(scratch, bound.codec, rows, False, codes, statistics)
        slacks = slack(bound, statistics)
        _scan_chunk(bound, rows, codes, slacks, first + start, queries, blocks, limits, nearest)


@inline
def _scan_chunk(
    bound: Bound,
    rows: Array,
    codes: Array,
    slacks: Array,
    start: int,
    queries: Array,
    blocks: Blocks,
    limits: Thresholds,
    nearest: Heaps,
) -> None:
    for block in range(len(blocks.points)):
        for first in range(0, len(rows), GROUP):
            group = group_from(first, len(rows))
            tile = bound.codec.score_block(blocks, block, codes, group)
            costs = load(limits.costs, block * WIDTH, WIDTH)
            masks = (
                below(tile[0], plus(costs, splat(np.float32(item(slacks, group[0])), WIDTH))),
                below(tile[1], plus(costs, splat(np.float32(item(slacks, group[1])), WIDTH))),
                below(tile[2], plus(costs, splat(np.float32(item(slacks, group[2])), WIDTH))),
                below(tile[3], plus(costs, splat(np.float32(item(slacks, group[3])), WIDTH))),
            )
            if masks[0] | masks[1] | masks[2] | masks[3]:
                for row in range(first, group[3] + 1):
                    mask = masks[row - first]
                    while mask:
                        query = block * WIDTH + first_lane(mask)
                        mask &= mask - 1
                        distances, ids = nearest.distances[query], nearest.ids[query]
                        distance = true_distance(bound.codec.metric, rows[row], queries[query])
                        if distance < distances[0]:
                            replace_farthest(distances, ids, len(ids), distance, start + row)
                            tighten(bound, limits, query, distances[0])
