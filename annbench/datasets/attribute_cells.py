"""From a column's cells to an attribute, and from what a user asks to a filter on it.

A filter never fails open: whatever asks for nothing by mistake is refused, or matches no row.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from annbench.datasets import casting
from annbench.datasets.cell_values import CellValues, as_kind_of, values_in
from annbench.datasets.rows import Array
from annbench.errors import InputError, unknown
from annbench.plugin.attributes import Attribute
from annbench.plugin.filters import COMPARISONS, Condition, Filter


def attribute_of(name: str, cells: Any, like: Attribute | None = None) -> Attribute:
    """From one value, or one collection of tags, for each row. With `like`, of the same kind."""
    values, counts, _, tags = values_in(name, cells)
    if like is not None:
        values = as_kind_of(name, values, like.values, "new column")
        values = casting.for_storing(name, values, like.values)
        if tags and not like.tags and len(like.values):
            raise InputError(f"attribute {name!r} has one value for each row, not lists")
    if values.dtype == object:  # sorting objects is slow, so only the distinct ones are sorted
        places = {value: at for at, value in enumerate(sorted(set(values)))}
        distinct = np.array(list(places), object)
        codes = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    else:
        distinct, codes = np.unique(values, return_inverse=True)
    if tags:
        # Each tag once in a row. A pair has the row in its upper half, and the code in its lower.
        codes = np.unique(np.arange(len(counts)).repeat(counts) << 32 | codes)
        counts = np.bincount(codes >> 32, minlength=len(counts))
    return Attribute(distinct, codes.astype(np.int32), np.concatenate([[0], counts.cumsum()]), tags)


def filter_of(asked: Any, columns: Mapping[str, Attribute], queries: int) -> Filter:
    """From `{column: wanted}` or `{column: {comparison: wanted}}`."""
    if not isinstance(asked, Mapping):
        raise InputError(
            "filter must be a dict, as in {'tenant': 7} or {'length': {'>=': 5}}, or None for all "
            f"rows; not a {type(asked).__name__}"
        )
    conditions = []
    for name, wanted in asked.items():
        if name not in columns:
            raise unknown("attribute", str(name), columns)
        by_comparison = wanted if isinstance(wanted, Mapping) else {"=": wanted}
        if not by_comparison:
            raise InputError(
                f"the filter on {name!r} has no condition; to allow every row, leave it out"
            )
        for sign, value in by_comparison.items():
            comparison = "=" if sign == "==" else sign
            if np.iterable(value) and not isinstance(value, str | bytes | set | frozenset):
                _require_one_each(name, columns[name], value, queries)
                conditions.append(condition_of(name, columns[name], comparison, value))
            else:
                conditions.append(shared_condition(name, columns[name], comparison, value))
    return Filter(conditions)


def shared_condition(name: str, column: Attribute, comparison: str, value: Any) -> Condition:
    """One value, or one set of tags, for all queries."""
    if column.tags and isinstance(value, str) and _is_written_list(value, column):
        raise InputError(
            f"no row has the tag {value!r}, and text is never read as a list; "
            "give one tag, or several in a set"
        )
    if isinstance(value, np.ndarray):  # of no axes
        value = None if value is np.ma.masked else value[()]
    found = values_in(name, [value])
    if found.several and (found.gaps[0] or not found.counts[0]):
        raise InputError(
            f"the filter on {name!r} asks for no tag, or for a missing one: {value!r}; "
            "to allow every row, leave it out"
        )
    return _condition(name, column, comparison, found)


def condition_of(name: str, column: Attribute, comparison: str, cells: Any) -> Condition:
    """`cells` has one for each query. A missing value, also among tags, matches nothing."""
    return _condition(name, column, comparison, values_in(name, cells))


def _condition(name: str, column: Attribute, comparison: str, wanted: CellValues) -> Condition:
    if comparison not in COMPARISONS:
        raise InputError(f"there is no comparison {comparison!r}, only {' '.join(COMPARISONS)}")
    if column.tags and comparison != "=":
        raise InputError(
            f"{name!r} holds tags, which a row has or lacks; {comparison} needs values"
        )
    if wanted.several and not column.tags:
        raise InputError(f"{name!r} has one value for each row, so a query cannot ask for several")
    values = as_kind_of(name, wanted.values, column.values, "filter")
    values = casting.for_comparing(name, comparison, values, column.values)
    if len(values) == len(wanted.counts) and not wanted.several:
        return Condition(name, comparison, values[:, None], wanted.counts)
    table = _padded(values, wanted.counts, column)
    return Condition(name, comparison, table, np.where(wanted.gaps, -1, wanted.counts))


def _padded(values: Array, counts: Array, column: Attribute) -> Array:
    """A row of values for each query. Any value of the right type fills the unused places."""
    filler = next(some[:1] for some in (values, column.values, np.zeros(1)) if len(some))
    table = np.tile(filler, (len(counts), max(counts.max(), 1)))
    table[np.arange(table.shape[1]) < counts[:, None]] = values
    return table


def _require_one_each(name: str, column: Attribute, cells: Any, queries: int) -> None:
    if hasattr(cells, "__len__") and len(cells) != queries:
        advice = "give one value, or one for each query"
        if column.tags:
            advice += ". Several tags for all go in a set"
        raise InputError(
            f"the filter on {name!r} has {len(cells):,} values for {queries:,} queries; {advice}"
        )


def _is_written_list(text: str, column: Attribute) -> bool:
    """Text such as `['a', 'b']`, unless that is itself a tag."""
    return text.startswith("[") and text.endswith("]") and text not in column.values.tolist()
