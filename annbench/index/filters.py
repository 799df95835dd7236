"""A filter as an immutable tree over the user's own values, and its conditions for a plugin.

A filter never fails open: whatever asks for nothing by mistake is refused, or matches no row.
"""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from annbench.datasets.rows import Array
from annbench.errors import InputError, unknown
from annbench.index.cells import Cells, cells_of
from annbench.index.schema import Field, Schema
from annbench.plugin.filters import COMPARISONS, Condition, Filter

_NO_ROW = -1
"""As a condition's count of values."""


@dataclass(frozen=True, eq=False)
class PerQuery:
    """One value, or one collection of tags, for each query."""

    cells: Any


@dataclass(frozen=True, eq=False)
class Compare:
    """On tags the comparison is `=`, and means that the row has them all."""

    column: str
    comparison: str
    value: Any

    def __getitem__(self, queries: Any) -> Compare:
        """For some of the queries."""
        if isinstance(self.value, PerQuery):
            return replace(self, value=PerQuery(self.value.cells[queries]))
        return self

    def comparisons(self) -> Iterator[Compare]:
        yield self


@dataclass(frozen=True, eq=False)
class And:
    parts: tuple[Where, ...]

    def __getitem__(self, queries: Any) -> And:
        return And(tuple(part[queries] for part in self.parts))

    def comparisons(self) -> Iterator[Compare]:
        for part in self.parts:
            yield from part.comparisons()


type Where = Compare | And


def parsed(asked: Any) -> Where:
    """From `{column: wanted}` or `{column: {comparison: wanted}}`."""
    if isinstance(asked, Compare | And):
        return asked
    if not isinstance(asked, Mapping):
        raise InputError(
            "filter must be a dict, as in {'tenant': 7} or {'length': {'>=': 5}}, or None for all "
            f"rows; not a {type(asked).__name__}"
        )
    parts = []
    for column, wanted in asked.items():
        by_comparison = wanted if isinstance(wanted, Mapping) else {"=": wanted}
        if not by_comparison:
            raise InputError(
                f"the filter on {column!r} has no condition; to allow every row, leave it out"
            )
        for sign, value in by_comparison.items():
            if np.iterable(value) and not isinstance(value, str | bytes | Set):
                value = PerQuery(value)
            parts.append(Compare(column, "=" if sign == "==" else sign, value))
    return And(tuple(parts))


def bound(
    where: Where, schema: Schema, queries: int, has_tag: Callable[[str, str], bool]
) -> Filter | None:
    """With its values as the schema stores them. None if it has no condition.

    `has_tag` tells whether any row has that tag in that column.
    """
    conditions = []
    for compare in where.comparisons():
        if compare.column not in schema:
            raise unknown("attribute", str(compare.column), schema)
        field = schema[compare.column]
        if isinstance(compare.value, PerQuery):
            cells = _cell_of_each(field, compare.value.cells, queries)
        else:
            cells = _cell_of_all(field, compare.value, has_tag)
        conditions.append(_condition(field, compare.comparison, cells))
    return Filter(conditions) if conditions else None


def _cell_of_each(field: Field, given: Any, queries: int) -> Cells:
    cells = cells_of(field.name, given)
    if len(cells.counts) != queries:
        advice = "give one value, or one for each query"
        if field.tags:
            advice += ". Several tags for all go in a set"
        raise InputError(
            f"the filter on {field.name!r} has {len(cells.counts):,} values for {queries:,} "
            f"queries; {advice}"
        )
    return cells


def _cell_of_all(field: Field, value: Any, has_tag: Callable[[str, str], bool]) -> Cells:
    is_written_list = isinstance(value, str) and value.startswith("[") and value.endswith("]")
    if field.tags and is_written_list and not has_tag(field.name, value):
        raise InputError(
            f"no row has the tag {value!r}, and text is never read as a list; "
            "give one tag, or several in a set"
        )
    if isinstance(value, np.ndarray):  # of no axes
        value = None if value is np.ma.masked else value[()]
    cells = cells_of(field.name, [value])
    if cells.incomplete is not None and (cells.incomplete[0] or not cells.counts[0]):
        raise InputError(
            f"the filter on {field.name!r} asks for no tag, or for a missing one: {value!r}; "
            "to allow every row, leave it out"
        )
    return cells


def _condition(field: Field, comparison: str, cells: Cells) -> Condition:
    """A missing value, also among tags, matches no row."""
    name = field.name
    if comparison not in COMPARISONS:
        raise InputError(f"there is no comparison {comparison!r}, only {' '.join(COMPARISONS)}")
    if field.tags and comparison != "=":
        raise InputError(
            f"{name!r} holds tags, which a row has or lacks; {comparison} needs values"
        )
    if cells.are_collections and field.type and not field.tags:
        raise InputError(f"{name!r} has one value for each row, so a query cannot ask for several")
    counts = np.asarray(cells.counts)
    values, hopeless = _bounds(field, comparison, cells)
    if field.type:
        comparison = field.type.stored_comparison(comparison)
    if len(values) == len(counts) and not cells.are_collections and not hopeless:
        return Condition(name, comparison, values[:, None], counts)

    table = np.full((len(counts), max(counts.max(), 1)), _filler(values.dtype), values.dtype)
    table[np.arange(table.shape[1]) < counts[:, None]] = values
    matches_none = counts == 0 if cells.incomplete is None else np.array(cells.incomplete)
    matches_none[np.arange(len(counts)).repeat(counts)[hopeless]] = True
    return Condition(name, comparison, table, np.where(matches_none, _NO_ROW, counts))


def _bounds(field: Field, comparison: str, cells: Cells) -> tuple[Array, list[int]]:
    """The values as they are stored, and the places of those that no row can meet."""
    value_type = field.type
    if value_type is None:
        return np.zeros(len(cells.values)), list(range(len(cells.values)))
    if value_type.stored_comparison(comparison) == comparison and field.takes_whole(cells):
        return np.array(cells.values, value_type.dtype), []
    bounds = field.converted(cells, lambda value: value_type.bound(value, comparison))
    hopeless = [place for place, each in enumerate(bounds) if each is None]
    for place in hopeless:
        bounds[place] = _filler(value_type.dtype)
    return np.array(bounds, value_type.dtype), hopeless


def _filler(dtype: np.dtype[Any]) -> Any:
    """For a place that no query uses. It must still compare with the column's values."""
    return "" if dtype.kind == "O" else np.zeros((), dtype)[()]
