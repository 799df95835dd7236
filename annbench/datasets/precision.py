"""Moving and scaling features, and watching what the step down to float32 loses."""

from dataclasses import replace

import numpy as np

from annbench._util.arrays import BLOCK_VALUES, fingerprints
from annbench.datasets.lazy_rows import LazyRows
from annbench.datasets.metrics import Metric
from annbench.datasets.rows import Array
from annbench.errors import InputError

NEGLIGIBLE, NOTABLE, MOST_LOST = 2e-4, 1e-3, 1e-2
"""Shares of the true neighbours that rounding to float32 may change."""
MOST_MERGED = 0.1
"""The share of rows that float32 may merge with a note; more is refused."""
SURVEYED_ROWS, SURVEYED_PROBES = 2048, 16
PROBES, NEIGHBOURS = 256, 10
TIE = 1e-6
"""Distances that differ by less than this share count as equal, as they do in a score."""
REMEDY = (
    "remove large offsets (--standardize may do it), or save the data as float32 to accept this"
)


def standardized(train: LazyRows, test: LazyRows) -> tuple[LazyRows, LazyRows]:
    """Both at mean 0 and variance 1, as measured on `train`. Constant features are only moved."""
    [(_, [origin])] = train.take(slice(1)).blocks()
    origin = origin.astype(np.float64)  # summing from a real row keeps a large offset harmless
    mean = origin + sum((block - origin).sum(axis=0) for _, block in train.blocks()) / len(train)
    squares = sum(np.square(block - mean).sum(axis=0) for _, block in train.blocks())
    deviation = np.sqrt(squares / len(train))
    scale = np.where(deviation > 0, deviation, 1.0)
    return replace(train, shift=mean, scale=scale), replace(test, shift=mean, scale=scale)


def fitted_to_float32(train: LazyRows, metric: Metric, notes: list[str]) -> LazyRows:
    """The rows, centred if float32 needs that to keep their neighbours; refused if it cannot."""
    if np.can_cast(train.table.rows.dtype, np.float32):
        return train
    lost = 0.0
    survey = _wide(_drawn(train, SURVEYED_ROWS))
    probes = survey[:: -(-len(survey) // SURVEYED_PROBES)]
    # Among all rows, neighbours lie closer than in a survey: at worst, in proportion.
    if _rounding(probes, survey, metric)[0] * len(train) / len(survey) > NEGLIGIBLE:
        probes = _wide(_drawn(train, PROBES))
        near = _rows_near(probes, train, metric)
        expected, lost = _rounding(probes, near, metric)
        if metric.ignores_shift and train.shift is None and expected > NEGLIGIBLE:
            centre = (survey.min(axis=0) + survey.max(axis=0)) / 2
            centred = _rounding(probes - centre, near - centre, metric)
            if centred[0] < expected / 2 or centred[1] < lost:
                train, lost = replace(train, shift=centre), centred[1]
                notes.append(
                    "Centred: float32 is too coarse this far from 0; distances are unchanged"
                )
    notes += filter(None, [_merged_rows_note(train)])
    finding = f"rounding to float32 changes about {lost:.1%} of the rows' nearest neighbours"
    if lost > MOST_LOST:
        raise InputError(f"{train.table.origin}: {finding}; {REMEDY}")
    if lost > NOTABLE:
        notes.append(finding.capitalize())
    return train


def _drawn(train: LazyRows, count: int) -> LazyRows:
    count = min(count, len(train))
    return train.take(np.sort(np.random.default_rng(0).choice(len(train), count, replace=False)))


def _wide(rows: LazyRows) -> Array:
    return np.concatenate([rows.transformed(block) for _, block in rows.blocks()], dtype=np.float64)


def _rough_costs(probes: Array, rows: Array, metric: Metric) -> Array:
    return metric.lower_bounds(metric.prepared(rows), metric.prepared(probes))


def _nearest(costs: Array) -> Array:
    """For each probe, more rows than rounding is likely to reorder."""
    count = min(3 * NEIGHBOURS, costs.shape[1])
    return np.argpartition(costs, count - 1, axis=1)[:, :count]


def _rows_near(probes: Array, train: LazyRows, metric: Metric) -> Array:
    near, limits = probes[:0], np.full((len(probes), 1), np.inf)
    step = min(16 * PROBES, max(BLOCK_VALUES // train.dimensions, PROBES))
    for start in range(0, len(train), step):
        block = _wide(train.take(slice(start, start + step)))
        near = np.concatenate(
            [near, block[(_rough_costs(probes, block, metric) < limits).any(axis=0)]]
        )
        if len(near) > 2 * 3 * NEIGHBOURS * PROBES:
            costs = _rough_costs(probes, near, metric)
            places = _nearest(costs)
            limits = np.take_along_axis(costs, places, 1).max(axis=1, keepdims=True)
            near = near[np.unique(places)]
    return near


def _rounding(probes: Array, rows: Array, metric: Metric) -> tuple[float, float]:
    """The share of the probes' neighbours that float32 changes: as expected, and as counted.

    What to expect is the error of a distance over the spread of the neighbours' distances.
    """

    def distances(points: Array) -> Array:
        points = metric.prepared(points)
        return metric.distances(points[1:], points[0])

    shares = []
    for probe, places in zip(probes, _nearest(_rough_costs(probes, rows, metric)), strict=True):
        points = np.vstack([probe, rows[places]])
        true, rounded = distances(points), distances(points.astype(np.float32))
        order = np.argsort(true)[: NEIGHBOURS + 1]  # the probe itself is among them
        last = true[order[-1]]
        error, spread = np.abs(rounded - true)[order].mean(), last - true[order[:2][-1]]
        found = true[np.argsort(rounded)[: len(order)]]
        tie = TIE * min(abs(last), np.ptp(true))
        shares.append((error / max(spread, tie, error, 1e-300), np.mean(found > last + tie)))
    expected, counted = np.mean(shares, axis=0).tolist()
    return expected, counted


def _merged_rows_note(train: LazyRows) -> str | None:
    """A note on different rows that are equal as float32. Too many of them are refused."""
    # Rows that differ in their first features need no second look.
    starts = _fingerprints(train, np.float32, features=4)
    ordered = np.sort(starts)
    alike = train.take(np.isin(starts, ordered[1:][ordered[1:] == ordered[:-1]]))
    single = _fingerprints(alike, np.float32)
    order = np.argsort(single, kind="stable")
    stored = _fingerprints(replace(alike, shift=None), alike.table.rows.dtype.type)[order]
    merged = np.flatnonzero((np.diff(single[order]) == 0) & (np.diff(stored) != 0))
    if not len(merged):
        return None
    table = train.table
    one, other = (table.place(int(alike.numbers[order[merged[0] + step]])) for step in (0, 1))
    finding = (
        f"float32 cannot tell {len(merged):,} of {len(train):,} rows from a different row, "
        f"such as {one} and {other}"
    )
    if len(merged) > MOST_MERGED * len(train):
        raise InputError(f"{table.origin}: {finding}; {REMEDY}")
    return f"{finding}; they count as ties"


def _fingerprints(rows: LazyRows, dtype: type, features: int | None = None) -> Array:
    """Of each row's first `features` values, as `dtype`."""
    prints = np.empty(len(rows), np.uint64)
    for positions, block in rows.blocks():
        prints[positions] = fingerprints(rows.transformed(block)[:, :features].astype(dtype))
    return prints
