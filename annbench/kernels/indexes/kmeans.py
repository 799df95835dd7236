"""Lloyd's k-means on codes, with the tile as its assignment step. The codec must be Euclidean."""

import numpy as np

from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.codec import Blocks, Codec
from annbench.kernels.search.candidates import candidate_rows, new_candidates
from annbench.kernels.search.keys import KEY_LANES
from annbench.kernels.search.leaves import scan_all
from annbench.kernels.simd.compiling import kernel
from annbench.kernels.simd.memory import Array, plain_int
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.tile import GROUP, group_from
from annbench.kernels.simd.vector import WIDTH, store

_POINTS_PER_CENTRE = 64
"""Centres are learnt from a sample of this size, and then all points are assigned."""


def learn_centres(
    codec: Codec,
    codes: Array,
    count: int,
    iterations: int,
    random: np.random.Generator,
    threads: int,
) -> Array:
    """The codes of `count` centres."""
    sample = codes[random.choice(len(codes), min(len(codes), count * _POINTS_PER_CENTRE), False)]
    centres = sample[:count].copy()
    for _ in range(iterations):
        labels = nearest_centres(codec, centres, sample, threads)[:, 0].copy()
        # A centre that has lost its points starts again from a random one.
        centres = sample[random.integers(len(sample), size=count)]
        move_centres(codec, sample, labels, centres)
    return centres


def nearest_centres(codec: Codec, centres: Array, codes: Array, threads: int) -> Array:
    """(rows, KEY_LANES) centres, nearest first, -1 where there are too few."""
    blocks = pack(codec, centres, padded(np.arange(len(centres))))
    threads = threads if len(codes) * len(centres) > 1 << 20 else 1
    found = in_slices(
        lambda s: nearest_points(codec, blocks, codes[s], KEY_LANES), len(codes), threads
    )
    return np.concatenate(found)


@kernel
def nearest_points(codec: Codec, blocks: Blocks, codes: Array, count: int) -> Array:
    """(codes, count) ids by coded distance, nearest first if `count` is short."""
    lists = new_candidates(len(codes), count, plain_int(0))
    scan_all(codec, blocks, codes, lists)
    return candidate_rows(lists, count)


@kernel
def move_centres(codec: Codec, codes: Array, labels: Array, centres: Array) -> None:
    """Put each centre that has points at their mean."""
    axes = codec.axes()
    totals, sizes = np.zeros((len(centres), axes)), np.zeros(len(centres))
    point = np.empty(axes, np.float32)
    for row in range(len(codes)):
        codec.decode(codes[row], point)
        own = totals[labels[row]]
        sizes[labels[row]] += 1
        for axis in range(axes):
            own[axis] += point[axis]
    for centre in range(len(centres)):
        if sizes[centre]:
            for axis in range(axes):
                point[axis] = totals[centre, axis] / sizes[centre]
            codec.quantize(point, centres[centre])


def second_centres(
    codec: Codec, centres: Array, codes: Array, nearest: Array, threads: int
) -> Array:
    """For each point, the best of its other `nearest` centres to hold a second copy, or -1."""
    out = np.empty(len(codes), np.int32)
    in_slices(lambda s: _second(codec, centres, codes[s], nearest[s], out[s]), len(out), threads)
    return out


@kernel
def _second(codec: Codec, centres: Array, codes: Array, nearest: Array, out: Array) -> None:
    """A query that misses a point's centre lies out along the point's offset from it. So prefer
    a centre whose offset is at right angles to that one (Sun and others, SOAR, 2023)."""
    work = np.empty((3, codec.axes()), np.float32)
    point, offset, centre = work[0], work[1], work[2]
    for row in range(len(codes)):
        codec.decode(codes[row], point)
        codec.decode(centres[nearest[row, 0]], centre)
        length = np.float32(1e-30)
        for axis in range(len(point)):
            offset[axis] = point[axis] - centre[axis]
            length += offset[axis] * offset[axis]
        least, out[row] = np.inf, -1
        for rank in range(1, KEY_LANES):
            if nearest[row, rank] >= 0:
                codec.decode(centres[nearest[row, rank]], centre)
                square = along = np.float32(0)
                for axis in range(len(point)):
                    gap = point[axis] - centre[axis]
                    square += gap * gap
                    along += gap * offset[axis]
                loss = square + np.float64(along) ** 2 / length
                if loss < least:
                    least, out[row] = loss, nearest[row, rank]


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
