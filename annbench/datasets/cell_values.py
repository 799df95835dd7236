"""The values in a column's cells, typed so that none of them changes.

NumPy turns whole numbers into float64 at the first gap or fraction, and float64 cannot tell
2**60 from 2**60 + 1. Were those two tenants, each would be shown the other's rows.
"""

import datetime
import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from annbench.datasets.rows import Array
from annbench.errors import InputError

EXACT_IN_FLOAT64 = 2**53
"""Whole numbers below this stay apart as float64."""
_COLLECTIONS = list, tuple, Set, np.ndarray
_KINDS = {"O": "text", "M": "times"}


class CellValues(NamedTuple):
    values: Array
    """Those that are not missing, cell by cell: int64, floats, times, or text as objects."""
    counts: Array
    """How many of them each cell has."""
    gaps: Array
    """For each cell, whether it is missing, or is a collection with a missing member."""
    several: bool
    """Whether any cell is a collection."""


def values_in(name: str, cells: Any) -> CellValues:
    """From one value, or one collection of them, for each row."""
    if not hasattr(cells, "__len__") or isinstance(cells, str | Mapping | set | frozenset):
        raise InputError(f"attribute {name!r} needs a value, or a list of tags, for each row")
    array = exact_array(cells)
    kinds = set(map(type, array)) if array.dtype == object and array.ndim == 1 else set()
    several = any(issubclass(kind, _COLLECTIONS) for kind in kinds)
    if several:
        lists = [cell if isinstance(cell, _COLLECTIONS) else [cell] for cell in array]
        counts = np.fromiter(map(len, lists), np.int64, len(lists))
        flat = np.fromiter(chain.from_iterable(lists), object, counts.sum())
    else:
        several = array.ndim > 1
        counts = np.full(len(array), array.size // max(len(array), 1))
        flat = array.ravel()
    values, present = _typed(name, flat)
    if len(values) == len(flat):
        return CellValues(values, counts, np.zeros(len(counts), bool), several)
    owners = np.arange(len(counts)).repeat(counts)
    kept = np.bincount(owners[present], minlength=len(counts))
    return CellValues(values, kept, kept < counts, several)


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


def as_kind_of(name: str, values: Array, held: Array, role: str) -> Array:
    """Values that can be compared with those `held`: both text, both times or both numbers."""
    if not len(values):
        return held[:0]
    if not len(held):
        return values
    if held.dtype.kind == "M" and values.dtype == object:
        with suppress(ValueError):
            values = np.array([_time_in(text) for text in values], "datetime64[us]")
    kind = _KINDS.get(held.dtype.kind, "numbers")
    if kind != _KINDS.get(values.dtype.kind, "numbers"):
        raise InputError(f"attribute {name!r} holds {kind}, but the {role} has {values.item(0)!r}")
    return values


def _typed(name: str, values: Array) -> tuple[Array, Array]:
    """As int64, floats, times or text, without those that are missing; and which those were not."""
    if values.dtype.kind == "S":
        values = np.strings.decode(values, errors="backslashreplace")
    if values.dtype.kind in "UT":
        values = values.astype(object)
    if values.dtype != object:
        present = values == values  # NaN and NaT differ from themselves
        values = values[present]
    elif set(map(type, values)) <= {str}:
        return values, np.ones(len(values), bool)
    else:
        present = np.array([not _is_missing(value) for value in values])
        values = values[present]
        kinds = set(map(type, values))
        if all(issubclass(kind, str) for kind in kinds):
            return values, present
        if all(issubclass(kind, datetime.date) for kind in kinds):
            values = np.array([_in_utc(value) for value in values], "datetime64[us]")
        elif not any(issubclass(kind, str) for kind in kinds):
            values = _numbers(name, values)
    too_large = values.dtype.kind == "u" and values.max(initial=0) >= 2**63
    if too_large or values.dtype.kind not in "biufM" or values.ndim > 1:
        raise InputError(
            f"attribute {name!r} must be all text, all times, or all numbers below 2**63; "
            "use str() on others"
        )
    if values.dtype.kind in "biu":
        return values.astype(np.int64), present
    return values, present


def _numbers(name: str, objects: Array) -> Array:
    """In NumPy's own choice of type, unless that is a float which changes a whole number."""
    numbers = np.array(objects.tolist())
    if numbers.dtype.kind != "f" or not too_large_for_floats(numbers):
        return numbers
    whole = np.array([isinstance(value, Integral) for value in objects])
    if not too_large_for_floats(numbers[whole]):
        return numbers
    floats = numbers[~whole]
    doubtful = floats[(np.abs(floats) >= EXACT_IN_FLOAT64) | (floats != np.rint(floats))]
    if len(doubtful):
        raise InputError(
            f"attribute {name!r} mixes the float {doubtful.item(0)!r} with whole numbers that "
            "are too large for floats to keep apart; give them all as integers"
        )
    integers = [int(value) for value in objects]
    fits = min(integers) >= -(2**63) and max(integers) < 2**63
    return np.array(integers, np.int64 if fits else object)


def _is_missing(cell: object) -> bool:
    return cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "NaT", "<NA>"))


def _time_in(text: str) -> Any:
    """ISO 8601. NumPy alone would take 20250601 for a year."""
    if re.fullmatch(r"\d{4}(-\d\d)?", text):
        return np.datetime64(text)
    return _in_utc(datetime.datetime.fromisoformat(text))


def _in_utc(time: Any) -> Any:
    if getattr(time, "tzinfo", None) is None:
        return time
    return time.astimezone(datetime.UTC).replace(tzinfo=None)
