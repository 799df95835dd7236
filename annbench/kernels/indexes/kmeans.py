"""Lloyd's k-means on codes, with the tile as its assignment step. The codec must be Euclidean."""

import numpy as np

from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.codec import Blocks, Codec
from annbench.kernels.search.candidates import candidate_rows, new_candidates
from annbench.kernels.search.keys import KEY_LANES
from annbench.kernels.search.leaves import scan_all
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.scratch import HEAP, on_stack
from annbench.kernels.simd.threads import in_slices

_POINTS_PER_CENTRE = 64
"""Centres are learnt from a sample of this size, and then all points are assigned."""
_LONELY, _MANY_AXES = 0.1, 128
"""The share of centres with next to no points, and the axes, from which directions are tried."""


def cluster(
    codec: Codec,
    codes: Array,
    count: int,
    iterations: int,
    random: np.random.Generator,
    threads: int,
) -> tuple[Array, Array]:
    """The centres, and the `nearest_centres` of each point.

    In many dimensions, most points may be nearer to the middle than to any other point. One centre
    then takes them all, so they are clustered by their direction from there.
    """

    def clustered(points: Array) -> tuple[Array, Array, float]:
        centres = _learn_centres(codec, points, count, iterations, random, threads)
        nearest = nearest_centres(codec, centres, points, threads)
        sizes = np.bincount(nearest[:, 0], minlength=count)
        return centres, nearest, float(np.mean(sizes < len(points) / count / 16))

    centres, nearest, lonely = clustered(codes)
    if lonely > _LONELY and codec.axes() >= _MANY_AXES and count >= 32:
        others, by_direction, still = clustered(divided_by_length(codec, codes[:].copy(), 1.0))
        if still < lonely / 4:
            move_centres(codec, codes[:], by_direction[:, 0], others, threads)
            return others, by_direction
    return centres, nearest


def _learn_centres(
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
        labels = nearest_centres(codec, centres, sample, threads, count=1)[:, 0]
        # A centre that has lost its points starts again from a random one.
        centres = sample[random.integers(len(sample), size=count)]
        move_centres(codec, sample, labels, centres, threads)
    return centres


def nearest_centres(
    codec: Codec,
    centres: Array,
    codes: Array,
    threads: int,
    corrections: Array | None = None,
    count: int = KEY_LANES,
) -> Array:
    """(rows, count) centres, nearest first, -1 where there are too few."""
    blocks = pack(codec, centres, padded(np.arange(len(centres))), corrections)
    threads = threads if len(codes) * len(centres) > 1 << 20 else 1
    found = np.empty((len(codes), count), np.int32)

    def assign(rows: slice) -> None:
        found[rows] = nearest_points(codec, blocks, codes[rows], count)

    in_slices(assign, len(codes), threads)
    return found


@kernel
def nearest_points(codec: Codec, blocks: Blocks, codes: Array, count: int) -> Array:
    """(codes, count) ids by coded distance, nearest first if `count` is short."""
    scratch = on_stack()
    lists = new_candidates(scratch, len(codes), count)
    scan_all(codec, blocks, codes, lists)
    return candidate_rows(HEAP, lists, count)


def move_centres(
    codec: Codec, codes: Array, labels: Array, centres: Array, threads: int = 1
) -> None:
    """Put each centre that has points at their mean."""
    threads = threads if codes.size > 1 << 16 else 1

    def move(part: slice) -> None:
        rows = np.flatnonzero((part.start <= labels) & (labels < part.stop))
        _move(codec, codes, rows, labels[rows] - part.start, centres[part])

    in_slices(move, len(centres), threads)


@kernel
def _move(codec: Codec, codes: Array, rows: Array, labels: Array, centres: Array) -> None:
    totals, sizes = np.zeros((len(centres), codec.axes())), np.zeros(len(centres))
    _to_means(
        codec, codes, rows, labels, centres, totals, sizes, np.empty(codec.axes(), np.float32)
    )


@inline
def _to_means(
    codec: Codec,
    codes: Array,
    rows: Array,
    labels: Array,
    centres: Array,
    totals: Array,
    sizes: Array,
    point: Array,
) -> None:
    axes = len(point)
    for at in range(len(rows)):
        codec.decode(codes[rows[at]], point)
        own = totals[labels[at]]
        sizes[labels[at]] += 1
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
def divided_by_length(codec: Codec, codes: Array, power: float) -> Array:
    """Each x as x / |x|^power, in place."""
    point = np.empty(codec.axes(), np.float32)
    for row in range(len(codes)):
        codec.decode(codes[row], point)
        square = 1e-12
        for axis in range(len(point)):
            square += point[axis] * point[axis]
        factor = square ** (-power / 2)
        for axis in range(len(point)):
            point[axis] *= factor
        codec.quantize(point, codes[row])
    return codes
