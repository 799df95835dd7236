"""Lloyd's k-means on codes, with the tile as its assignment step."""

import numpy as np

from annbench.kernels.compiling import kernel
from annbench.kernels.distances import EUCLIDEAN
from annbench.kernels.leaves import scan_all
from annbench.kernels.memory import Array
from annbench.kernels.panels import Panels, pack, padded
from annbench.kernels.shortlist import EMPTY, KEY_LANES, new_shortlists
from annbench.kernels.space import Space, axis_count, decode, quantise
from annbench.kernels.threads import in_slices

_POINTS_PER_CENTRE = 64
"""Centres are learnt from a sample of this size, and then all points are assigned."""


def learn_centres(
    space: Space,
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
        labels = nearest_centres(space, centres, sample, threads)[:, 0].copy()
        # A centre that has lost its points starts again from a random one.
        centres = sample[random.integers(len(sample), size=count)]
        move_centres(space, sample, labels, centres)
    return centres


def nearest_centres(space: Space, centres: Array, codes: Array, threads: int) -> Array:
    """(rows, KEY_LANES) centres, nearest first, -1 where there are too few."""
    panels = pack(space._replace(metric=EUCLIDEAN), centres, padded(np.arange(len(centres))))
    out = np.empty((len(codes), KEY_LANES), np.int32)
    threads = threads if len(codes) * len(centres) > 1 << 20 else 1
    in_slices(lambda s: _assign(space.in_bytes, panels, codes[s], out[s]), len(codes), threads)
    return out


@kernel
def _assign(in_bytes: bool, centres: Panels, codes: Array, out: Array) -> None:
    lists = new_shortlists(len(codes), KEY_LANES)
    scan_all(in_bytes, centres, codes, lists)
    for row in range(len(codes)):
        for rank in range(KEY_LANES):
            out[row, rank] = lists[row, rank] if lists[row, rank] < EMPTY else -1


@kernel
def move_centres(space: Space, codes: Array, labels: Array, centres: Array) -> None:
    """Put each centre that has points at their mean."""
    axes = axis_count(space)
    sums, sizes = np.zeros((len(centres), axes)), np.zeros(len(centres))
    point = np.empty(axes, np.float32)
    for row in range(len(codes)):
        decode(space.in_bytes, codes[row], point)
        total = sums[labels[row]]
        sizes[labels[row]] += 1
        for axis in range(axes):
            total[axis] += point[axis]
    for centre in range(len(centres)):
        if sizes[centre]:
            for axis in range(axes):
                point[axis] = sums[centre, axis] / sizes[centre]
            quantise(space, point, centres[centre])


def second_centres(
    space: Space, centres: Array, codes: Array, nearest: Array, threads: int
) -> Array:
    """For each point, the best of its other `nearest` centres to hold a second copy, or -1."""
    out = np.empty(len(codes), np.int32)
    in_slices(lambda s: _second(space, centres, codes[s], nearest[s], out[s]), len(out), threads)
    return out


@kernel
def _second(space: Space, centres: Array, codes: Array, nearest: Array, out: Array) -> None:
    """A query that misses a point's centre lies out along the point's offset from it. So prefer
    a centre whose offset is at right angles to that one (Sun and others, SOAR, 2023)."""
    work = np.empty((3, axis_count(space)), np.float32)
    point, offset, centre = work[0], work[1], work[2]
    for row in range(len(codes)):
        decode(space.in_bytes, codes[row], point)
        decode(space.in_bytes, centres[nearest[row, 0]], centre)
        length = np.float32(1e-30)
        for axis in range(len(point)):
            offset[axis] = point[axis] - centre[axis]
            length += offset[axis] * offset[axis]
        least, out[row] = np.inf, -1
        for rank in range(1, KEY_LANES):
            if nearest[row, rank] >= 0:
                decode(space.in_bytes, centres[nearest[row, rank]], centre)
                square = along = np.float32(0)
                for axis in range(len(point)):
                    gap = point[axis] - centre[axis]
                    square += gap * gap
                    along += gap * offset[axis]
                loss = square + np.float64(along) ** 2 / length
                if loss < least:
                    least, out[row] = loss, nearest[row, rank]
