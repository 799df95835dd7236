"""Moving and scaling features, and watching what the step down to float32 loses."""

from dataclasses import replace

import numpy as np

from annbench.datasets.rows import Array
from annbench.datasets.selection import Selection
from annbench.errors import InputError

COARSE = 1e-4
"""float32 is too coarse where its step is more than this share of the data's extent."""
MOST_MERGED = 0.1
"""The share of rows that float32 may merge with a note; more is refused."""
SURVEYED_ROWS = 4096


def standardized(train: Selection, test: Selection) -> tuple[Selection, Selection]:
    """Both at mean 0 and variance 1, as measured on `train`. Constant features are only moved."""
    [(_, [origin])] = train.take(slice(1)).blocks()
    origin = origin.astype(np.float64)  # summing from a real row keeps a large offset harmless
    mean = origin + sum((block - origin).sum(axis=0) for _, block in train.blocks()) / len(train)
    squares = sum(np.square(block - mean).sum(axis=0) for _, block in train.blocks())
    deviation = np.sqrt(squares / len(train))
    scale = np.where(deviation > 0, deviation, 1.0)
    return replace(train, shift=mean, scale=scale), replace(test, shift=mean, scale=scale)


def centre_if_coarse(train: Selection) -> Array | None:
    """The point to move to the origin, if the data lies too far out for float32 to resolve it."""
    if _fits_float32(train):
        return None
    survey = train.take(slice(None, None, max(1, len(train) // SURVEYED_ROWS)))
    values = np.concatenate([block for _, block in survey.blocks()], dtype=np.float64)
    low, high = values.min(axis=0), values.max(axis=0)
    rounding = np.abs(values - values.astype(np.float32)).max(axis=0)
    extent = np.linalg.norm(high - low)
    return (low + high) / 2 if 0 < COARSE * extent < 2 * np.linalg.norm(rounding) else None


def merged_rows_note(train: Selection) -> str | None:
    """A note on different rows that are equal as float32. Too many of them are refused."""
    if _fits_float32(train):
        return None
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
        raise InputError(
            f"{table.origin}: {finding}; remove large offsets (--standardize may do it), "
            "or save the data as float32 to accept this"
        )
    return f"{finding}; they count as ties"


def _fits_float32(selection: Selection) -> bool:
    return bool(np.can_cast(selection.table.rows.dtype, np.float32))


def _fingerprints(selection: Selection, dtype: type, features: int | None = None) -> Array:
    """64 bits per row, equal for rows whose first `features` values are equal as `dtype`."""
    prints = np.empty(len(selection), np.uint64)
    words_per_row = selection.dimensions * np.dtype(dtype).itemsize // 4
    odd = np.random.default_rng(0).integers(2**63, size=words_per_row, dtype=np.uint64) * 2 + 1
    for positions, block in selection.blocks():
        values: Array = selection.transformed(block)[:, :features].astype(dtype, order="C")
        words = (values + 0).view(np.uint32)  # adding 0 turns -0.0 into 0.0
        prints[positions] = words @ odd[: words.shape[1]]
    return prints
