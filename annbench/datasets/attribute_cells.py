"""From a column's cells to an attribute, and from what a user asks to a filter on it."""

import ast
import datetime
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from annbench.datasets.rows import Array
from annbench.errors import InputError, unknown
from annbench.plugin.attributes import Attribute
from annbench.plugin.filters import COMPARISONS, Condition, Filter

_SEVERAL = list, tuple, set, frozenset, np.ndarray
_KINDS = {"O": "text", "M": "times"}


def joined_cells(parts: Sequence[Array]) -> Array:
    """Lists may have one length in a part, and so be a matrix there."""
    if len({part.shape[1:] for part in parts}) > 1:
        parts = [np.fromiter(part, object, len(part)) for part in parts]
    return np.concatenate(parts)


def attribute_of(name: str, cells: Any, like: Attribute | None = None) -> Attribute:
    """From one value, or one collection of tags, for each row. With `like`, of the same kind."""
    values, counts, tags = _flattened(name, cells)
    if like is not None:
        values = _comparable(name, values, like, "new column")
        if tags and not like.tags and len(like.values):
            raise InputError(f"attribute {name!r} has one value for each row, not lists")
    if values.dtype == object:  # sorting objects is slow, so only the distinct ones are sorted
        places = {value: at for at, value in enumerate(sorted(set(values)))}
        distinct = np.array(list(places), object)
        codes = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    else:
        distinct, codes = np.unique(values, return_inverse=True)
    if tags:
        pairs = np.unique(np.arange(len(counts)).repeat(counts) << 32 | codes)
        codes, counts = pairs, np.bincount(pairs >> 32, minlength=len(counts))
    return Attribute(distinct, codes.astype(np.int32), np.concatenate([[0], counts.cumsum()]), tags)


def filter_of(asked: Any, columns: Mapping[str, Attribute], queries: int) -> Filter:
    """From `{column: wanted}` or `{column: {comparison: wanted}}`."""
    if not isinstance(asked, Mapping):
        raise InputError("filter must be a dict, as in {'tenant': 7} or {'length': {'>=': 5}}")
    conditions = []
    for name, wanted in asked.items():
        if name not in columns:
            raise unknown("attribute", str(name), columns)
        for sign, value in wanted.items() if isinstance(wanted, Mapping) else [("=", wanted)]:
            column = columns[name]
            each = np.iterable(value) and not isinstance(value, str | set | frozenset)
            cells = value if each else [value]
            if len(cells) != queries and cells is value:
                raise InputError(
                    f"the filter on {name!r} has {len(cells):,} values for {queries:,} queries; "
                    "give one value, or one for each "
                    f"query{'. Several tags for all go in a set' * column.tags}"
                )
            conditions.append(condition_of(name, column, "=" if sign == "==" else sign, cells))
    return Filter(conditions)


def condition_of(name: str, column: Attribute, comparison: str, cells: Any) -> Condition:
    """`cells` has one for each query, or one for all. A missing value matches nothing."""
    if comparison not in COMPARISONS:
        raise InputError(f"there is no comparison {comparison!r}, only {' '.join(COMPARISONS)}")
    values, counts, several = _flattened(name, cells)
    if column.tags and comparison != "=":
        raise InputError(
            f"{name!r} holds tags, which a row has or lacks; {comparison} needs values"
        )
    if several and not column.tags:
        raise InputError(f"{name!r} has one value for each row, so a query cannot ask for several")
    values = _comparable(name, values, column, "filter")
    if len(values) == len(counts) and not several:
        return Condition(name, comparison, values[:, None], counts)
    filler = (values if len(values) else column.values if len(column.values) else np.zeros(1))[:1]
    table = np.tile(filler, (len(counts), max(counts.max(), 1)))
    table[np.arange(table.shape[1]) < counts[:, None]] = values
    return Condition(name, comparison, table, counts if several else 2 * counts - 1)


def _flattened(name: str, cells: Any) -> tuple[Array, Array, bool]:
    """The values that are there, how many each row has, and whether any cell is a collection."""
    if not hasattr(cells, "__len__") or isinstance(cells, str | Mapping | set):
        raise InputError(f"attribute {name!r} needs a value, or a list of tags, for each row")
    array = (
        np.asarray(cells) if hasattr(cells, "__array__") else np.fromiter(cells, object, len(cells))
    )
    kinds = set(map(type, array)) if array.dtype == object and array.ndim == 1 else set()
    if str in kinds and (lists := _written_lists(array)) is not None:
        array, kinds = lists, {list}
    if several := any(issubclass(kind, _SEVERAL) for kind in kinds):
        lists = [each if isinstance(each, _SEVERAL) else [each] for each in array]
        counts = np.fromiter(map(len, lists), np.int64, len(lists))
        flat = np.fromiter(chain.from_iterable(lists), object, counts.sum())
    else:
        flat, several = array.ravel(), array.ndim > 1
        counts = np.full(len(array), array.size // max(len(array), 1))
    values, there = _typed(name, flat)
    if len(values) < len(flat):
        counts = np.bincount(np.arange(len(counts)).repeat(counts)[there], minlength=len(counts))
    return values, counts, several


def _written_lists(cells: Array) -> Any:
    """Tags as a text file has them: `['a', 'b']`. None unless every cell is written so."""
    if all(_is_missing(cell) or str(cell).startswith("[") for cell in cells):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            texts = ("[]" if _is_missing(cell) else cell for cell in cells)
            texts = (text.replace("' '", "', '") for text in texts)  # NumPy writes no commas
            return np.fromiter(map(ast.literal_eval, texts), object, len(cells))
    return None


def _typed(name: str, values: Array) -> tuple[Array, Array]:
    """As int64, floats, times or text, without those that are missing; and which those were not."""
    if values.dtype.kind in "US":
        values = values.astype(str).astype(object)
    if values.dtype != object:
        values = values[there := values == values]
    elif (kinds := set(map(type, values))) <= {str}:
        return values, np.ones(len(values), bool)
    else:
        there = np.array([not _is_missing(each) for each in values])
        kinds = set(map(type, values := values[there]))
        if all(issubclass(kind, str) for kind in kinds):
            return values, there
        if all(issubclass(kind, datetime.date) for kind in kinds):
            values = np.array([_in_utc(each) for each in values], "datetime64[us]")
        elif not any(issubclass(kind, str) for kind in kinds):
            values = np.array(values.tolist())
    if (
        values.dtype.kind == "u" and values.max(initial=0) >= 2**63
    ) or values.dtype.kind not in "biufM":
        raise InputError(
            f"attribute {name!r} must be all text, all times, or all numbers below 2**63"
        )
    return values.astype(np.int64) if values.dtype.kind in "biu" else values, there


def _is_missing(cell: object) -> bool:
    return cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "NaT", "<NA>"))


def _time_in(text: str) -> Any:
    """ISO 8601. NumPy alone would take 20250601 for a year."""
    if re.fullmatch(r"\d{4}(-\d\d)?", text):
        return np.datetime64(text)
    return _in_utc(datetime.datetime.fromisoformat(text))


def _in_utc(time: Any) -> Any:
    return (
        time.astimezone(datetime.UTC).replace(tzinfo=None)
        if getattr(time, "tzinfo", None)
        else time
    )


def _comparable(name: str, values: Array, column: Attribute, role: str) -> Array:
    kind = column.values.dtype.kind
    if not (len(values) and len(column.values)):
        return values if len(values) else column.values[:0]
    if kind == "M" and values.dtype == object:
        with suppress(ValueError):
            values = np.array([_time_in(text) for text in values], "datetime64[us]")
    held, given = (_KINDS.get(each, "numbers") for each in (kind, values.dtype.kind))
    if held != given:
        raise InputError(f"attribute {name!r} holds {held}, but the {role} has {values[0]!r}")
    return values.astype(column.values.dtype) if kind == "f" else values
