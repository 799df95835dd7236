"""The rows' attributes, and the inverted index that finds the rows of a filter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annbench.plugin.filters import COMPARISONS, Filter

type Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Attribute:
    """One column. A row has one value or none, or any number if they are tags."""

    values: Array
    """Distinct and ascending: numbers, times, or text as objects."""
    codes: Array
    """The rows' places in `values`, end to end."""
    starts: Array
    """(rows + 1,) where each row's codes begin."""
    tags: bool
    missing: Array | None = None
    """For tags: whether each row's are missing, as against none."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def has_one_each(self) -> bool:
        return not self.tags and len(self.codes) == len(self)

    def __getitem__(self, rows: Array) -> Attribute:
        if self.has_one_each:
            return Attribute(self.values, self.codes[rows], np.arange(len(rows) + 1), self.tags)
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(counts)])
        places = np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])
        missing = None if self.missing is None else self.missing[rows]
        return Attribute(self.values, self.codes[places], starts, self.tags, missing)

    def cells(self) -> list[Any]:
        """For each row: its value or None, or the list of its tags."""
        flat, starts = self.values[self.codes].tolist(), self.starts.tolist()
        lists = map(flat.__getitem__, map(slice, starts, starts[1:], strict=False))
        return [own if self.tags else own[0] if own else None for own in lists]


class Postings(NamedTuple):
    """The values of all columns are numbered in one run, from 1. Every row also has 0."""

    value_starts: Array
    rows: Array  # the live ones, value by value, ascending within each
    row_starts: Array
    values: Array  # row by row


class Attributes(Mapping[str, Attribute]):
    """The columns by name. A *term* is a range of value numbers, of which a row must have one."""

    def __init__(self, columns: Mapping[str, Attribute], live: Array | None = None) -> None:
        self._columns, self._live = dict(columns), live
        sizes = accumulate((len(column.values) for column in columns.values()), initial=1)
        *firsts, self._value_count = sizes
        self._firsts = dict(zip(columns, firsts, strict=True))
        self.rows = len(next(iter(columns.values()), ()))

    def __getitem__(self, name: str) -> Attribute:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def take(self, rows: Array) -> Attributes:
        return Attributes({name: column[rows] for name, column in self.items()})

    @cached_property
    def postings(self) -> Postings:
        return Postings(*self._rows_by_value(), *self._values_by_row())

    def _rows_by_value(self) -> tuple[Array, Array]:
        numbers = np.arange(self.rows, dtype=np.int32)
        lists = [numbers if self._live is None else numbers[self._live]]
        sizes = [np.array([0, len(lists[0])])]
        for column in self.values():
            owners = numbers if column.has_one_each else numbers.repeat(np.diff(column.starts))
            codes = column.codes
            if self._live is not None:
                are_live = self._live if column.has_one_each else self._live[owners]
                owners = owners[are_live]
                codes = codes[are_live]
            if len(column.values) <= 2**8:  # NumPy sorts bytes by counting them
                lists.append(owners[codes.astype(np.uint8).argsort(kind="stable")])
            else:
                lists.append(np.sort(codes.astype(np.int64) << 32 | owners).astype(np.int32))
            sizes.append(np.bincount(codes, minlength=len(column.values)))
        return np.concatenate(sizes).cumsum(), np.concatenate(lists)

    def _values_by_row(self) -> tuple[Array, Array]:
        if all(column.has_one_each for column in self.values()):
            table = np.zeros((self.rows, 1 + len(self)), np.int32)
            for place, (name, column) in enumerate(self.items(), 1):
                table[:, place] = column.codes + self._firsts[name]
            return np.arange(0, table.size + 1, table.shape[1]), table.ravel()
        starts = np.arange(self.rows + 1) + sum(column.starts for column in self.values())
        values = np.zeros(starts[-1], np.int32)
        next_places = starts[:-1] + 1
        for name, column in self.items():
            counts = np.diff(column.starts)
            places = (next_places - column.starts[:-1]).repeat(counts) + np.arange(
                len(column.codes)
            )
            values[places] = column.codes + self._firsts[name]
            next_places += counts
        return starts, values

    def terms(self, filter: Filter, queries: int) -> Array:
        """(queries, terms, 2): the first value number of each term, and the one after its last."""
        width = sum(condition.values.shape[1] for condition in filter.conditions)
        terms, at = np.zeros((queries, width, 2), np.int32), 0
        ranges: dict[str, Array] = {}
        for condition in filter.conditions:
            name, sign, wanted = condition.column, condition.comparison, condition.values
            column, own = self[name], terms[:, at : (at := at + wanted.shape[1])]
            if len(column.values):
                low, high = (
                    column.values.searchsorted(wanted),
                    column.values.searchsorted(wanted, "right"),
                )
                own[..., 0] = self._firsts[name] + (
                    0 if "<" in sign else high if sign == ">" else low
                )
                own[..., 1] = self._firsts[name] + (
                    len(column.values) if ">" in sign else low if sign == "<" else high
                )
            if condition.counts.min() < wanted.shape[1]:
                counts = np.broadcast_to(condition.counts, queries)
                own[np.arange(wanted.shape[1]) >= counts[:, None]] = 0, 1
                own[counts < 0] = 0
            if not column.tags and (earlier := ranges.setdefault(name, own)) is not own:
                earlier[..., 0] = np.maximum(earlier[..., 0], own[..., 0])
                earlier[..., 1] = np.maximum(
                    np.minimum(earlier[..., 1], own[..., 1]), earlier[..., 0]
                )
                own[...] = 0, 1
        return terms

    def groups(self, filter: Filter, queries: int) -> Iterator[tuple[Array, Array]]:
        """The queries that have one filter in common, with the rows that match it."""
        order, starts = same_terms(terms := self.terms(filter, queries))
        for members in np.split(order, starts[1:-1]):
            yield members, self._matching(terms[members[0]])

    def admits(self, filter: Filter, ids: Array) -> Array:
        """As `holds`, through the index."""
        passes, allowed = np.empty(ids.shape, bool), np.zeros(self.rows + 1, bool)
        for members, rows in self.groups(filter, len(ids)):
            allowed[rows] = True
            passes[members] = allowed[ids[members]]
            allowed[rows] = False
        return passes

    def holds(self, filter: Filter, ids: Array) -> Array:
        """Whether each of a query's `ids` passes its filter, by comparing the values themselves."""
        passes = ids >= 0
        for condition in filter.conditions:
            column = self[condition.column]
            found, compare = column[np.maximum(ids, 0).ravel()], COMPARISONS[condition.comparison]
            owners = np.arange(ids.size).repeat(np.diff(found.starts))
            askers = owners // ids.shape[1] * (len(condition.counts) > 1)
            for place, wanted in enumerate(condition.values.T):
                met = np.zeros(ids.size, bool)
                if len(owners):
                    met[owners[compare(column.values[found.codes], wanted[askers])]] = True
                passes &= met.reshape(ids.shape) | (place >= condition.counts[:, None])
            passes &= condition.counts[:, None] >= 0
        return passes

    def _matching(self, terms: Array) -> Array:
        postings = self.postings
        spans = postings.value_starts[terms].tolist()
        spans = [span for span in spans if span != [0, postings.value_starts[1]]] or spans[:1]
        rows, *others = sorted((postings.rows[start:stop] for start, stop in spans), key=len)
        for other in others:
            has = np.zeros(self.rows, bool)
            has[other] = True
            rows = rows[has[rows]]
        return rows


def same_terms(terms: Array) -> tuple[Array, Array]:
    """The queries in an order that brings equal filters together, and where each run starts."""
    if len(terms) == 1:
        return _ALONE
    order = np.lexsort((flat := terms.reshape(len(terms), -1)).T)
    changes = (flat[order[1:]] != flat[order[:-1]]).any(axis=1)
    return order, np.flatnonzero(np.concatenate([[True], changes, [True]]))


_ALONE = np.arange(1), np.arange(2)
