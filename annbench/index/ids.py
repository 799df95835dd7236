"""The ids by which a user knows the rows."""

import uuid
from collections import Counter
from collections.abc import Set
from functools import cached_property
from typing import Any, Literal

import numpy as np

from annbench._util.arrays import Ids
from annbench.datasets.cell_values import EXACT_IN_FLOAT64
from annbench.datasets.rows import Array
from annbench.errors import InputError

type IdKind = Literal["row numbers", "whole numbers", "text", "UUIDs"]
"""Row numbers are the ids of an index that is given none."""

_GOLDEN = 0x9E3779B97F4A7C15
"""2^64 over the golden ratio. Multiplying by it spreads evenly spaced ids over the upper bits."""
_ROW_BITS = 32
_ROW_MASK = 2**_ROW_BITS - 1
_HASH_SHIFT = 33
"""It leaves a hash 31 bits, so that an entry is a positive int64."""
_GROWTH = 1.125


def checked_ids(
    ids: Any, rows: int | None, kind: IdKind | None = None, may_repeat: bool = False
) -> Array:
    """As int64, or else text or UUIDs as objects. `rows` and `kind` are what they must fit."""
    if type(ids) is not list:
        ids = _as_sequence(ids, in_order=rows is not None)
    if rows is not None and len(ids) != rows:
        raise InputError(f"ids must be one for each row: there are {len(ids):,} for {rows:,}")
    if not len(ids):
        return np.empty(0, dtype_of(kind))
    if isinstance(ids, list):
        checked = _of_objects(ids)
        distinct = len(set(ids))
    else:
        checked = _whole_numbers(ids)
        distinct = 1 + int(np.count_nonzero(np.diff(np.sort(checked))))
    if kind and kind_of(checked) != ("whole numbers" if kind == "row numbers" else kind):
        raise InputError(f"this index's ids are {kind}, unlike {checked.item(0)!r}")
    if distinct < len(checked) and not may_repeat:
        [(repeated, count)] = Counter(checked.tolist()).most_common(1)
        raise InputError(f"ids must differ, but {repeated!r} occurs {count} times")
    return checked


def kind_of(ids: Array) -> IdKind:
    """Of some checked ids."""
    if ids.dtype.kind != "O":
        return "whole numbers"
    return "text" if isinstance(ids[0], str) else "UUIDs"


def dtype_of(kind: IdKind | None) -> type:
    return object if kind in ("text", "UUIDs") else np.int64


def no_id(dtype: Any) -> Any:
    """What stands in an answer where there is no row."""
    return None if np.dtype(dtype).kind == "O" else -1


def _as_sequence(ids: Any, in_order: bool) -> list[Any] | Array:
    """An array only if they are numbers."""
    if in_order and isinstance(ids, Set):
        raise InputError("ids must be in the order of the rows, which a set has not; pass a list")
    if np.ma.is_masked(ids):
        raise _bad_ids()
    if hasattr(ids, "to_pylist"):  # NumPy would make bytes of Arrow's UUIDs
        return list(ids.to_pylist())
    if not hasattr(ids, "__array__"):
        return list(ids) if np.iterable(ids) and not isinstance(ids, str | bytes) else [ids]
    array = np.atleast_1d(np.asarray(ids))
    if array.ndim != 1:
        raise InputError(f"ids must be one for each row, not an array of shape {array.shape}")
    return list(array.tolist()) if array.dtype.kind in "OUT" else array


def _of_objects(ids: list[Any]) -> Array:
    kinds = set(map(type, ids))
    if kinds == {str} or all(issubclass(kind, uuid.UUID) for kind in kinds):
        return np.array(ids, object)
    if all(issubclass(kind, str) for kind in kinds):
        return np.array([str.__str__(each) for each in ids], object)
    if bool in kinds or not all(issubclass(kind, int | float | np.number) for kind in kinds):
        raise _bad_ids()
    return _whole_numbers(np.array(ids))


def _whole_numbers(ids: Array) -> Array:
    kind = ids.dtype.kind
    if kind == "f":
        are_exact = bool((abs(ids) < EXACT_IN_FLOAT64).all() and not (ids % 1).any())
    else:
        are_exact = kind == "i" or (kind == "u" and ids.max() < 2**63)
    if not are_exact or -1 in ids:
        raise _bad_ids()
    return ids.astype(np.int64)


def _bad_ids() -> InputError:
    return InputError(
        "ids must be all text, all UUIDs, or all whole numbers below 2**63 other than -1; "
        "use str() on others"
    )


class RowIds:
    """The id of each row, and the row of each id.

    A dict would take 70 bytes a row. This takes 8: a sorted array of *entries*, each with a hash
    of an id in its upper half and the row in its lower.
    """

    def __init__(self, padded: Array | None, rows: int, live: Array | None = None) -> None:
        """`padded` has room beyond the rows, and ends in `no_id`. None stands for row numbers."""
        self.padded = padded
        self._rows = rows
        self._live = live

    @classmethod
    def of(cls, ids: Array | None, rows: int, live: Array | None = None) -> RowIds:
        return cls(None if ids is None else _with_room(ids, rows + 1), rows, live)

    def take(self, rows: Ids) -> Array:
        return np.asarray(rows, np.int64) if self.padded is None else self.padded.take(rows)

    def listed(self) -> Array | None:
        return None if self.padded is None else self.padded[: self._rows]

    @cached_property
    def entries(self) -> Array:
        if self.padded is None:
            return np.empty(0, np.int64)
        rows = np.arange(self._rows) if self._live is None else np.flatnonzero(self._live)
        return _entries(self.padded[rows], rows)

    def row_of(self, wanted: Any) -> int:
        """-1 if it has none. For one id, this is ten times quicker than `rows_of`."""
        if self.padded is None:
            is_row = type(wanted) is int and 0 <= wanted < self._rows
            return int(wanted) if is_row and (self._live is None or self._live[wanted]) else -1
        code = wanted if type(wanted) is int else hash(wanted)
        upper = (code * _GOLDEN % 2**64) >> _HASH_SHIFT
        entries = self.entries
        for place in range(entries.searchsorted(upper << _ROW_BITS), len(entries)):
            entry: int = entries.item(place)
            if entry >> _ROW_BITS != upper:
                break
            if self.padded.item(entry & _ROW_MASK) == wanted:
                return int(entry & _ROW_MASK)
        return -1

    def rows_of(self, ids: Array) -> Array:
        rows = np.full(len(ids), -1)
        if self.padded is None:
            places = np.flatnonzero((ids >= 0) & (ids < self._rows))
            if self._live is not None:
                places = places[self._live[ids[places]]]
            rows[places] = ids[places]
            return rows
        uppers = _upper_halves(ids)
        places = self.entries.searchsorted(uppers)
        waiting = np.arange(len(ids))
        while len(waiting):  # more than once only where hashes collide
            waiting = waiting[places[waiting] < len(self.entries)]
            candidates = self.entries[places[waiting]] - uppers[waiting]
            same_hash = candidates <= _ROW_MASK
            waiting = waiting[same_hash]
            candidates = candidates[same_hash]
            same_id = self.padded[candidates] == ids[waiting]
            rows[waiting[same_id]] = candidates[same_id]
            waiting = waiting[~same_id]
            places[waiting] += 1
        return rows

    def without(self, rows: Array, live: Array) -> RowIds:
        fewer = RowIds(self.padded, self._rows, live)
        if self.padded is not None:
            places = self.entries.searchsorted(_entries(self.padded[rows], rows))
            fewer.entries = np.delete(self.entries, places)
        return fewer

    def with_ids(self, rows: Array, ids: Array, size: int, live: Array | None) -> RowIds:
        """In place, so `rows` must be such as no reader of this object can find."""
        if self.padded is None and ids.dtype.kind == "i" and np.array_equal(ids, rows):
            return RowIds(None, size, live)
        if self.padded is None or not self._rows:
            numbers = np.arange(self._rows).astype(ids.dtype)
            earlier = RowIds.of(numbers, self._rows, self._live)
        else:
            earlier = self
        padded = earlier.padded
        assert padded is not None
        if len(padded) <= size:
            padded = _with_room(padded[: self._rows], int(_GROWTH * size) + 1)
        padded[rows] = ids
        more = RowIds(padded, size, live)
        new = _entries(ids, rows)
        more.entries = np.insert(earlier.entries, earlier.entries.searchsorted(new), new)
        return more


def _with_room(ids: Array, length: int) -> Array:
    padded = np.full(length, no_id(ids.dtype), ids.dtype)
    padded[: len(ids)] = ids
    return padded


def _entries(ids: Array, rows: Array) -> Array:
    return np.sort(_upper_halves(ids) | rows)


def _upper_halves(ids: Array) -> Array:
    codes = np.fromiter(map(hash, ids), np.int64, len(ids)) if ids.dtype == object else ids
    hashes = (codes.astype(np.uint64) * np.uint64(_GOLDEN)) >> np.uint64(_HASH_SHIFT)
    return hashes.astype(np.int64) << _ROW_BITS
