"""The rows against which candidates are refined.

They may be kept a second time as whole steps above each feature's minimum: one byte a value where
that loses nothing, as for pixels, otherwise two. That reads a quarter or half of what float32
would.
"""

from typing import Any, NamedTuple

import numpy as np

from annbench.kernels.codecs.codec import clipped
from annbench.kernels.distances import COSINE, StoredRows, as_array, stored_rows, unit_factor
from annbench.kernels.simd.compiling import kernel
from annbench.kernels.simd.memory import Array, aligned_zeros, frozen, with_room
from annbench.kernels.simd.threads import in_slices
from annbench.kernels.simd.vector import WIDTH
from annbench.plugin.protocol import METRICS, TrainingSet

_FEWEST_FOR_BYTES, _FEWEST_FOR_PAIRS = 48, 129  # dimensions
_LOSSLESS = 1e-3  # steps
_AT_ONCE = 2**18  # values
_HEADROOM = 0.125
"""Of the range, on each side of a copy in two bytes, for rows that are added later."""


class RefineStore(NamedTuple):
    metric: int
    stored: StoredRows  # no rows, in a compact build
    low: Array  # (dimensions,) float64
    scale: float  # steps in a unit
    narrow: Array  # (rows, padded dimensions) uint8, or no rows
    wide: Array  # the same in uint16
    margin: float  # estimates closer than this many steps may be in the wrong order


def make_refine_store(train: TrainingSet, copy: bool | None, lossy: bool = False) -> RefineStore:
    """By default the rows are copied where that is quicker. A `lossy` copy is always in bytes."""
    vectors, metric = train.vectors, METRICS.index(train.metric)
    count, dimensions = vectors.shape
    width = -(-dimensions // WIDTH) * WIDTH
    empty = np.empty((0, width), np.uint8), np.empty((0, width), np.uint16)
    plain = RefineStore(metric, stored_rows(vectors), np.zeros(dimensions), 1.0, *empty, 0.0)
    if vectors.dtype == np.uint8 and width == dimensions and metric != COSINE:
        return plain  # `refine` reads these as they are
    if not (dimensions >= _FEWEST_FOR_BYTES if copy is None else copy):
        return plain
    parts = in_slices(lambda s: _ranges(metric, frozen(vectors[s])), count, train.threads)
    low = np.min([part[0] for part in parts], axis=0)
    spans = np.max([part[1] for part in parts], axis=0) - low
    extent = float(spans.max()) or 1.0

    def filled(store: RefineStore) -> RefineStore:
        rows = np.arange(len(store.narrow) + len(store.wide))
        return store._replace(margin=4 * _copy(store, vectors, rows, train.threads))

    for scale in (1.0, 255 / extent):
        trial = plain._replace(low=low, scale=scale)
        sample = np.zeros((min(count, 256), width), np.uint8)
        if 1 <= extent * scale < 255.5 and filled(trial._replace(narrow=sample)).margin < _LOSSLESS:
            store = filled(trial._replace(narrow=aligned_zeros((count, width), np.uint8)))
            if store.margin < _LOSSLESS:
                return store
    if lossy:  # the room that a feature does not need serves rows that are added later
        return filled(
            trial._replace(
                low=low - (extent - spans) / 2, narrow=aligned_zeros((count, width), np.uint8)
            )
        )
    if not copy and (dimensions < _FEWEST_FOR_PAIRS or vectors.itemsize < 4):
        return plain
    low, scale = low - _HEADROOM * extent, 65535 / extent / (1 + 2 * _HEADROOM)
    return filled(
        plain._replace(low=low, scale=scale, wide=aligned_zeros((count, width), np.uint16))
    )


def without_rows(store: RefineStore) -> RefineStore:
    return store._replace(stored=stored_rows(np.empty((0, len(store.low)), np.float32)))


def empty_store() -> RefineStore:
    """For an index whose codes give the order themselves."""
    return make_refine_store(TrainingSet(np.empty((0, 1), np.float32)), False)


def with_inserted(store: RefineStore, train: TrainingSet, rows: Array) -> RefineStore | None:
    """None if a compact store cannot hold these rows."""
    compact = not len(as_array(store.stored))
    if not compact:
        store = store._replace(stored=stored_rows(train.vectors))
    for name in ("narrow", "wide"):
        if len(table := getattr(store, name)):
            grown: dict[str, Any] = {name: with_room(table, len(train.vectors))}
            store = store._replace(**grown)
            error = _copy(store, train.vectors, rows, train.threads)
            if 4 * error > max(_LOSSLESS, store.margin * (16 if compact else 1.1)):
                return None if compact else make_refine_store(train, True)
            store = store._replace(margin=max(store.margin, 4 * error * (not compact)))
    return store


def _copy(store: RefineStore, vectors: Array, rows: Array, threads: int) -> float:
    """Returns the largest rounding error, in steps."""
    most = 1 + _AT_ONCE // len(store.low)
    errors = in_slices(
        lambda s: _fill(store, frozen(vectors[rows[s]]), rows[s]), len(rows), threads, most
    )
    return max(errors)


@kernel
def _ranges(metric: int, vectors: Array) -> Array:
    ranges = np.empty((2, vectors.shape[1]))
    low, high = ranges[0], ranges[1]
    low.fill(np.inf)
    high.fill(-np.inf)
    for row in range(len(vectors)):
        factor = unit_factor(vectors[row]) if metric == COSINE else 1.0
        for axis in range(len(low)):
            value = vectors[row, axis] * factor
            low[axis] = value if value < low[axis] else low[axis]
            high[axis] = value if value > high[axis] else high[axis]
    return ranges


@kernel
def _fill(store: RefineStore, vectors: Array, rows: Array) -> float:
    dimensions, half = len(store.low), 127.5 if len(store.narrow) else 32767.5
    steps, errors = np.empty(dimensions, np.int32), np.zeros(dimensions)
    for at in range(len(rows)):
        vector, row = vectors[at], rows[at]
        factor = unit_factor(vector) if store.metric == COSINE else 1.0
        for axis in range(dimensions):
            value = (vector[axis] * factor - store.low[axis]) * store.scale
            steps[axis] = np.int32(clipped(value - half, half) + half + 0.5)
            error = abs(value - steps[axis])
            errors[axis] = error if error > errors[axis] else errors[axis]
        if len(store.narrow):
            for axis in range(dimensions):
                store.narrow[row, axis] = steps[axis]
        else:
            for axis in range(dimensions):
                store.wide[row, axis] = steps[axis]
    largest = 0.0
    for axis in range(dimensions):
        largest = max(largest, errors[axis])
    return largest
