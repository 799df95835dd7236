"""Stored cells as the columns that a plugin gets, and back."""

from collections.abc import Mapping

import numpy as np

from annbench.datasets.rows import Array
from annbench.index.schema import Schema, Stored
from annbench.plugin.attributes import Attribute

_MOST_VALUES_PER_CELL = 1.25
"""Dropping unused values takes a pass over the column, so a fifth must surely be unused first."""


def attributes_of(columns: Mapping[str, Stored], schema: Schema) -> dict[str, Attribute]:
    return {name: _attribute_of(columns[name], field.tags) for name, field in schema.items()}


def _attribute_of(stored: Stored, tags: bool) -> Attribute:
    values = stored.values
    counts = np.asarray(stored.counts, np.int64)
    if values.dtype == object:  # sorting objects is slow, so only the distinct ones are sorted
        places = {value: place for place, value in enumerate(sorted(set(values)))}
        distinct = np.array(list(places), object)
        codes = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    else:
        distinct, codes = np.unique(values, return_inverse=True)
    missing = None
    if tags:
        # Each tag once in a row. A pair has the row in its upper half, and the code in its lower.
        codes = np.unique(np.arange(len(counts)).repeat(counts) << 32 | codes)
        counts = np.bincount(codes >> 32, minlength=len(counts))
        missing = counts == 0 if stored.missing is None else np.array(stored.missing, bool)
    return Attribute(distinct, codes.astype(np.int32), _starts(counts), tags, missing)


def stored_of(column: Attribute) -> Stored:
    return Stored(column.values[column.codes], np.diff(column.starts), column.missing)


def joined(first: Attribute, second: Attribute) -> Attribute:
    """The rows of both. The first may be far larger, and its values are not sorted again."""
    first = _without_unused_values(first)
    values = first.values if len(first.values) else second.values[:0]
    first_codes = first.codes
    second_codes = second.codes
    if len(second.values):
        places = values.searchsorted(second.values)
        are_new = places == values.searchsorted(second.values, "right")
        if are_new.any():
            # Each old value moves up by the new ones that come before it.
            moves = np.bincount(places[are_new], minlength=len(values) + 1).cumsum()
            moved = (np.arange(len(values)) + moves[:-1]).astype(np.int32)
            first_codes = moved[first_codes]
            values = np.insert(values, places[are_new], second.values[are_new])
        second_codes = (places + are_new.cumsum() - are_new)[second_codes]
    codes = np.concatenate([first_codes, second_codes], dtype=np.int32)
    starts = np.concatenate([first.starts, second.starts[1:] + first.starts[-1]])
    tags = first.tags or second.tags
    missing = np.concatenate([_missing(first), _missing(second)]) if tags else None
    return Attribute(values, codes, starts, tags, missing)


def _missing(column: Attribute) -> Array:
    return np.diff(column.starts) == 0 if column.missing is None else column.missing


def _without_unused_values(column: Attribute) -> Attribute:
    """Once deleted rows have left many behind."""
    if len(column.values) <= _MOST_VALUES_PER_CELL * len(column.codes):
        return column
    used = np.bincount(column.codes, minlength=len(column.values)) > 0
    codes = (used.cumsum() - 1).astype(np.int32)[column.codes]
    return Attribute(column.values[used], codes, column.starts, column.tags, column.missing)


def _starts(counts: Array) -> Array:
    return np.concatenate([[0], counts.cumsum()])
