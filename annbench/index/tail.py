"""The writes that an index's algorithm has not been given yet.

New rows wait here, and are scanned exactly. A removed row, here or in the segment, is marked with
the number of the write that removed it. Nothing is ever taken back or moved, so a search needs no
lock: it ignores the rows and the marks of writes that came after it began.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from annbench._util.arrays import is_sparse, read_only
from annbench.datasets.rows import Array
from annbench.index.rows import Batch
from annbench.index.schema import Stored
from annbench.plugin.filters import COMPARISONS, Condition, Filter

_FIRST_ROOM = 64


class _Growing:
    """An array that is filled from its start. Whoever fills it knows how far."""

    def __init__(self, dtype: Any = None) -> None:
        """By default it has the type of its first values."""
        self._dtype = dtype
        self.array: Array = np.zeros(_FIRST_ROOM, dtype)

    def put(self, start: int, values: Any) -> None:
        stop = start + len(values)
        if stop > len(self.array) or not start:
            first = np.asarray(values, self._dtype)
            grown = np.zeros((max(2 * stop, _FIRST_ROOM), *first.shape[1:]), first.dtype)
            if start:
                grown[:start] = self.array[:start]
            self.array = grown
        self.array[start:stop] = values


class _Column:
    """An attribute's values in the order in which they came, each with the row that it is of."""

    def __init__(self) -> None:
        self._values = _Growing()
        self._owners = _Growing(np.int64)
        self._starts = [0]
        self._missing: list[bool] = []
        # Comparing objects is slow, so a text also has a number.
        self._numbers = _Growing(np.int64)
        self._number_of: dict[str, int] = {}

    def put(self, first_row: int, stored: Stored) -> None:
        del self._starts[first_row + 1 :], self._missing[first_row:]  # those of a failed write
        start = self._starts[-1]
        owners: list[int] = []
        for row, count in enumerate(stored.counts, first_row):
            owners += [row] * count
            self._starts.append(start + len(owners))
        if stored.missing is None:
            self._missing += [not count for count in stored.counts]
        else:
            self._missing += list(stored.missing)
        if owners:
            self._values.put(start, stored.values)
            self._owners.put(start, owners)
        if owners and stored.values.dtype.kind == "O":
            known = self._number_of
            self._numbers.put(start, [known.setdefault(each, len(known)) for each in stored.values])

    def stored(self, rows: Array, row_count: int) -> Stored:
        """Of some of its first `row_count` rows."""
        all_starts = np.array(self._starts[: row_count + 1])
        counts = all_starts[rows + 1] - all_starts[rows]
        places = np.repeat(all_starts[rows] - (counts.cumsum() - counts), counts)
        places += np.arange(len(places))
        missing = np.array(self._missing[:row_count], bool)[rows]
        return Stored(self._values.array[places], counts, missing)

    def meeting(self, condition: Condition, row_count: int) -> Array:
        """(queries, rows), or (1, rows) if the condition is the same for all queries."""
        value_count = self._starts[row_count]
        values = self._values.array[:value_count]
        owners = self._owners.array[:value_count]
        wanted = condition.values
        if values.dtype.kind == "O" and condition.comparison == "=":
            values = self._numbers.array[:value_count]
            numbers = [self._number_of.get(text, -1) for text in wanted.ravel()]
            wanted = np.reshape(numbers, wanted.shape)
        counts = condition.counts[:, None]
        passes = np.repeat(counts >= 0, row_count, axis=1)
        for place in range(wanted.shape[1]):
            met = np.repeat(counts <= place, row_count, axis=1)  # a query may have fewer values
            if value_count:
                compare = COMPARISONS[condition.comparison]
                queries, places = np.nonzero(compare(values, wanted[:, place, None]))
                met[queries, owners[places]] = True
            passes &= met
        return passes


class Tail:
    """Its rows count on from the segment's last."""

    def __init__(self, first_row: int) -> None:
        self.first_row = first_row
        self.removed_in_segment = np.zeros(first_row + 1, np.int32)
        """The write that removed each row, from 1; or 0. The last is for row -1."""
        self.removed_here = _Growing(np.int32)
        self.ids = _Growing()
        self._vectors = _Growing()
        self._sparse_vectors: Any = None
        self._labels = _Growing()
        self._columns: dict[str, _Column] = defaultdict(_Column)
        self._rows_by_id: dict[Any, list[int]] = {}
        self.extra_work = 0
        """What searches have spent on these writes, in distances measured."""

    def put(self, start: int, batch: Batch, vectors: Any) -> None:
        """`vectors` are the batch's, in the form of queries."""
        if not is_sparse(vectors):
            self._vectors.put(start, vectors)
        elif start:
            from annbench._util.sparse import stacked_rows

            self._sparse_vectors = stacked_rows([self._sparse_vectors[:start], vectors])
        else:
            self._sparse_vectors = vectors.copy()
        self.ids.put(start, batch.ids)
        self.removed_here.put(start, [0] * len(batch.ids))
        if batch.labels is not None:
            self._labels.put(start, batch.labels)
        for name, stored in batch.columns.items():
            self._columns[name].put(start, stored)
        for row, own_id in enumerate(batch.ids.tolist(), start):
            self._rows_by_id.setdefault(own_id, []).append(row)

    def mark(self, row: int, write: int) -> None:
        if row < self.first_row:
            self.removed_in_segment[row] = write
        else:
            self.removed_here.array[row - self.first_row] = write

    def is_removed(self, row: int, writes: int) -> bool:
        """By one of the first so many writes."""
        if row < self.first_row:
            return bool(0 < self.removed_in_segment.item(row) <= writes)
        return bool(0 < self.removed_here.array.item(row - self.first_row) <= writes)

    def last_row_of(self, wanted: Any, row_count: int) -> int:
        """Among its first `row_count` rows; or -1."""
        for row in reversed(self._rows_by_id.get(wanted, ())):
            if row < row_count:
                return self.first_row + row
        return -1

    def forget_after(self, row_count: int, writes: int) -> None:
        """Undo a write that did not finish."""
        for marks in (self.removed_in_segment, self.removed_here.array):
            marks[marks > writes] = 0
        self._rows_by_id = {
            own_id: [row for row in rows if row < row_count]
            for own_id, rows in self._rows_by_id.items()
        }

    def vectors(self, row_count: int) -> Any:
        """Of its first so many rows, in the form of queries."""
        if self._sparse_vectors is not None:
            return read_only(self._sparse_vectors[:row_count])
        return self._vectors.array[:row_count]

    def live_rows(self, row_count: int, writes: int) -> Array:
        """Counted from 0."""
        return np.flatnonzero(~removed(self.removed_here.array[:row_count], writes))

    def batch(self, rows: Array, row_count: int, dtype: Any, labelled: bool) -> Batch:
        """Some of its first `row_count` rows, counted from 0, with vectors of that type."""
        vectors = self.vectors(row_count)[rows].astype(dtype, copy=False)
        labels = self._labels.array[rows] if labelled else None
        columns = {name: each.stored(rows, row_count) for name, each in list(self._columns.items())}
        return Batch(vectors, self.ids.array[rows], labels, columns)

    def admitted(self, filter: Filter, row_count: int) -> Array:
        """(queries, rows), or (1, rows) if the filter is the same for all queries."""
        first, *others = (
            self._columns[condition.column].meeting(condition, row_count)
            for condition in filter.conditions
        )
        for passes in others:
            first = first & passes
        return first


def removed(marks: Array, writes: int) -> Array:
    """Which of these marks were made by one of the first so many writes."""
    return np.asarray((marks > 0) & (marks <= writes))
