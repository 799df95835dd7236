"""Laying coded points out in blocks."""

import numpy as np

from annbench.kernels.codecs.codec import BIAS, FAR, HEADER, ID, STEP, Blocks, Codec, term
from annbench.kernels.distances import IP
from annbench.kernels.simd.compiling import kernel
from annbench.kernels.simd.memory import Array, aligned_zeros, prefetch_row
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import WIDTH, to_bits


def padded(ids: Array) -> Array:
    """`ids`, filled up with -1 to whole blocks."""
    return np.concatenate([ids, np.full(-len(ids) % WIDTH, -1)], dtype=np.int32)


def pack(
    codec: Codec, codes: Array, slots: Array, corrections: Array | None = None, threads: int = 1
) -> Blocks:
    """Lay out the rows that `slots` names. `corrections` add to the rows' costs."""
    rows = slots.reshape(-1, WIDTH)
    points = aligned_zeros((len(rows), codec.block_words(), WIDTH), np.int32)
    headers = aligned_zeros((len(rows), HEADER, WIDTH), np.int32)
    headers[:, ID] = rows
    extra = np.zeros(len(codes)) if corrections is None else corrections
    in_slices(lambda s: _fill(codec, codes, extra, points[s], headers[s]), len(rows), threads)
    return Blocks(points, headers)


@kernel
def _fill(codec: Codec, codes: Array, corrections: Array, points: Array, headers: Array) -> None:
    for block in range(len(points)):
        for slot in range(WIDTH):
            prefetch_row(codes, max(headers[block, ID, slot], 0))
        for slot in range(WIDTH):
            row = headers[block, ID, slot]
            headers[block, BIAS, slot] = FAR
            if row >= 0:
                bias = (codec.metric != IP) * term(codes, row, BIAS) + corrections[row]
                headers[block, BIAS, slot] = to_bits(np.float32(bias))
                unit = codec.lay_out(codes[row], points[block], slot)
                headers[block, STEP, slot] = to_bits(-unit)
