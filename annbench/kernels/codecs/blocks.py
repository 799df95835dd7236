"""Laying coded points out in blocks."""

import numpy as np

from annbench.kernels.codecs.codec import BIAS, FAR, HEADER, ID, STEP, Blocks, Codec, term
from annbench.kernels.distances import IP
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, aligned_zeros
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.tile import GROUP, group_from
from annbench.kernels.simd.vector import WIDTH, store, to_bits


def padded(ids: Array) -> Array:
    """`ids`, filled up with -1 to whole blocks."""
    return np.concatenate([ids, np.full(-len(ids) % WIDTH, -1)], dtype=np.int32)


def pack(
    codec: Codec, codes: Array, slots: Array, corrections: Array | None = None, threads: int = 1
) -> Blocks:
    """Lay out the rows that `slots` names. `corrections` add to the rows' costs."""
    blocks = empty_blocks(codec, len(slots) // WIDTH)

    def fill(part: slice) -> None:
        places = part.start + np.flatnonzero(slots[part] >= 0)
        rows = slots[places]
        write(
            codec,
            blocks,
            places,
            codes[rows],
            rows,
            None if corrections is None else corrections[rows],
        )

    in_slices(fill, len(slots), threads)
    return blocks


def empty_blocks(codec: Codec, count: int) -> Blocks:
    points = aligned_zeros((count, codec.block_words(), WIDTH), np.int32)
    headers = aligned_zeros((count, HEADER, WIDTH), np.int32)
    headers[:, BIAS], headers[:, ID] = FAR, -1
    return Blocks(points, headers)


def write(
    codec: Codec, blocks: Blocks, places: Array, codes: Array, ids: Array, corrections: Array | None
) -> None:
    """Put each of `codes` in its place, which counts slots from the first block's first."""
    extra = np.zeros(len(codes)) if corrections is None else corrections.astype(np.float64)
    _write(codec, blocks, places, codes, ids.astype(np.int32), extra)


def erase(blocks: Blocks, doomed: Array) -> None:
    """Make padding of the slots where `doomed`, of shape (blocks, WIDTH), is true."""
    blocks.headers[:, BIAS][doomed], blocks.headers[:, ID][doomed] = FAR, -1


@kernel
def _write(
    codec: Codec, blocks: Blocks, places: Array, codes: Array, ids: Array, corrections: Array
) -> None:
    for at in range(len(places)):
        bias = (codec.metric != IP) * term(codes, at, BIAS) + corrections[at]
        write_point(codec, blocks, places[at], codes[at], ids[at], np.float32(bias))


@inline
def write_point(
    codec: Codec, blocks: Blocks, place: int, code: Array, row: int, bias: np.float32
) -> None:
    header, slot = blocks.headers[place // WIDTH], place % WIDTH
    header[STEP, slot] = to_bits(-codec.lay_out(code, blocks.points[place // WIDTH], slot))
    header[BIAS, slot], header[ID, slot] = 0 if codec.loses_nothing() else to_bits(bias), row


@kernel
def centre_costs(codec: Codec, centres: Blocks, codes: Array) -> Array:
    """(vectors, centres and their padding)."""
    width = len(centres.points) * WIDTH
    table = np.empty((len(codes) + GROUP, width), np.float32)
    for first in range(0, len(codes), GROUP):
        for block in range(len(centres.points)):
            tile = codec.score_block(centres, block, codes, group_from(first, len(codes)))
            for member in range(GROUP):
                store(table, (first + member) * width + block * WIDTH, tile[member])
    return table[: len(codes)]
