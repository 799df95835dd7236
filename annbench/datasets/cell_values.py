"""The values in a column's cells, typed so that none of them changes.

NumPy turns whole numbers into float64 at the first gap or fraction, and float64 cannot tell
2**60 from 2**60 + 1. Were those two tenants, each would be shown the other's rows.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from annbench.datasets.rows import Array

EXACT_IN_FLOAT64 = 2**53
"""Whole numbers below this stay apart as float64."""


class Category(str):
    """A value of an ordered categorical. Columns are plain arrays, so it has the order."""

    order: Sequence[str] = ()


def ranked(categories: Sequence[Any], codes: Array) -> Array | None:
    """The cells of an ordered categorical of text, with None for the code -1. None for others."""
    if not all(isinstance(each, str) for each in categories):
        return None
    order = tuple(categories)
    values: list[Any] = [Category(each) for each in categories]
    for value in values:
        value.order = order
    return np.fromiter([*values, None], object)[codes]


def exact_array(cells: Any) -> Array:
    """Any sequence as an array. Whole numbers with gaps among them become objects."""
    if not hasattr(cells, "__array__"):
        return np.fromiter(cells, object, len(cells))
    if np.ma.isMaskedArray(cells):
        return np.array(cells.tolist(), object)
    array = np.asarray(cells)
    if isinstance(cells, np.ndarray) or array.dtype.kind != "f" or not too_large_for_floats(array):
        return array
    # The library may have just made these floats of its own nullable integers.
    objects = np.array(_as_list(cells), object)
    return objects if any(isinstance(value, Integral) for value in objects) else array


def _as_list(cells: Any) -> list[Any]:
    if hasattr(cells, "to_pylist"):  # Arrow
        return list(cells.to_pylist())
    if hasattr(cells, "isna"):  # pandas
        return list(np.asarray(cells.astype(object)))
    return list(cells)


def too_large_for_floats(numbers: Array) -> bool:
    """Whether any is finite, and of a size at which float64 skips whole numbers."""
    if numbers.dtype.kind not in "iuf" or numbers.dtype.itemsize < 8:
        return False
    sizes = np.abs(numbers.astype(np.float64, copy=False))
    return bool(((sizes >= EXACT_IN_FLOAT64) & (sizes < np.inf)).any())


def joined_cells(parts: Sequence[Array]) -> Array:
    """The parts of one column, such as those of several shards, end to end."""
    if any(map(_holds_text, parts)):  # as of shards with the codes 098, 099 and then 100, 101
        parts = [_whole_numbers_as_text(part) for part in parts]
    if len({part.dtype for part in parts}) > 1 and any(map(too_large_for_floats, parts)):
        parts = [part.astype(object) for part in parts]
    # Lists may have one length in a part, and so be a matrix there.
    if len({part.shape[1:] for part in parts}) > 1:
        parts = [np.fromiter(part, object, len(part)) for part in parts]
    return np.concatenate(parts)


def _holds_text(cells: Array) -> bool:
    return cells.dtype == object and cells.ndim == 1 and str in set(map(type, cells))


def _whole_numbers_as_text(cells: Array) -> Array:
    if cells.ndim > 1 or cells.dtype.kind not in "iuf":
        return cells
    numbers = cells.tolist()
    texts = [str(int(number)) if float(number).is_integer() else number for number in numbers]
    return np.array([None if _is_missing(text) else text for text in texts], object)


def _is_missing(cell: object) -> bool:
    return cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "NaT", "<NA>"))
