"""An index as it stands after some write. A search reads one snapshot from start to end."""

from typing import Any, NamedTuple

import numpy as np

from annbench._util.arrays import Ids, widened
from annbench.datasets.rows import Array
from annbench.index.ids import IdKind, dtype_of, no_id
from annbench.index.intake import Intake
from annbench.index.rows import Batch
from annbench.index.schema import Schema
from annbench.index.segment import Segment
from annbench.index.tail import Tail, removed
from annbench.plugin.filters import Filter

_FEW_IDS = 8
"""Up to so many are quicker to look up one by one."""


class Form(NamedTuple):
    """What new rows must fit. In an index that began empty, the first rows may settle it."""

    intake: Intake
    schema: Schema | None
    id_kind: IdKind | None
    is_written: bool = False
    """Whether rows have come or gone since the index was made."""


class Snapshot(NamedTuple):
    form: Form
    segment: Segment
    tail: Tail
    size: int
    """How many rows it has."""
    added: int
    """How many it has ever been given, which is the next row number."""
    tail_rows: int = 0
    """The removed ones among them too."""
    marked: int = 0
    """How many of the segment's rows are marked as removed."""
    writes: int = 0
    """Since the segment was made."""

    @classmethod
    def of(cls, form: Form, segment: Segment, added: int) -> Snapshot:
        rows = segment.rows
        return cls(form, segment, Tail(len(rows.vectors)), rows.count, added)

    def written(self, form: Form, leaving: list[int], batch: Batch | None, added: int) -> Snapshot:
        """After one more write. This snapshot stays as it is."""
        tail = self.tail
        marked = self.marked
        for row in leaving:
            tail.mark(row, self.writes + 1)
            if row < tail.first_row:
                marked += 1
        coming = 0
        if batch:
            coming = len(batch.ids)
            are_bits = form.intake.vector_type == "bits"
            tail.put(self.tail_rows, batch, batch.vectors if are_bits else widened(batch.vectors))
        size = self.size - len(leaving) + coming
        tail_rows = self.tail_rows + coming
        return Snapshot(form, self.segment, tail, size, added, tail_rows, marked, self.writes + 1)

    def row_of(self, wanted: Any) -> int:
        """Of a checked id; or -1."""
        row = self.tail.last_row_of(wanted, self.tail_rows)
        if row < 0:
            row = self.segment.rows.ids.row_of(wanted)
        return -1 if row < 0 or self.tail.is_removed(row, self.writes) else row

    def rows_of(self, ids: Array) -> list[int]:
        if len(ids) <= _FEW_IDS:
            return [self.row_of(each) for each in ids.tolist()]
        rows = np.full(len(ids), -1)
        if self.segment.rows.count:
            rows = self.segment.rows.ids.rows_of(ids)
            rows[self.are_marked(rows)] = -1
        if self.tail_rows:
            for place, wanted in enumerate(ids.tolist()):
                if self.tail.last_row_of(wanted, self.tail_rows) >= 0:
                    rows[place] = self.row_of(wanted)
        return list(rows.tolist())

    def ids_of(self, rows: Ids) -> Array:
        """With `no_id` for -1."""
        first_row = self.tail.first_row
        row_ids = self.segment.rows.ids
        in_tail = rows >= first_row
        if first_row and not np.count_nonzero(in_tail):
            return row_ids.take(rows)
        if first_row:
            ids = row_ids.take(np.where(in_tail, -1, rows))
        else:
            dtype = dtype_of(self.form.id_kind)
            ids = np.full(rows.shape, no_id(dtype), dtype)
        ids[in_tail] = self.tail.ids.array[rows[in_tail] - first_row]
        return ids

    def are_marked(self, rows: Ids) -> Array:
        """Of the segment's rows."""
        return removed(self.tail.removed_in_segment.take(rows), self.writes)

    def marked_rows(self) -> Array:
        if not self.marked:
            return np.arange(0)
        return np.flatnonzero(removed(self.tail.removed_in_segment, self.writes))

    def waiting(self) -> Batch | None:
        """The tail's rows, other than the removed ones."""
        return self._from_tail(self.tail.live_rows(self.tail_rows, self.writes))

    def batches(self, rows: Array) -> list[tuple[Array, Batch]]:
        """These rows in up to two parts, each with the places in `rows` that it covers."""
        in_segment = np.flatnonzero(rows < self.tail.first_row)
        in_tail = np.flatnonzero(rows >= self.tail.first_row)
        parts = []
        if len(in_segment):
            parts.append((in_segment, self.segment.rows.batch(rows[in_segment])))
        if batch := self._from_tail(rows[in_tail] - self.tail.first_row):
            parts.append((in_tail, batch))
        return parts

    def matching(self, filter: Filter) -> list[int]:
        """The rows that pass a filter which is the same for all queries."""
        found: list[int] = []
        attributes = self.segment.rows.attributes
        if attributes and self.segment.rows.count:
            [(_, rows)] = attributes.groups(filter, 1)
            found += rows[~self.are_marked(rows)].tolist()
        if self.tail_rows:
            [admitted] = self.tail.admitted(filter, self.tail_rows)
            rows = self.tail.live_rows(self.tail_rows, self.writes)
            found += (self.tail.first_row + rows[admitted[rows]]).tolist()
        return found

    def has_tag(self, column: str, tag: str) -> bool:
        held = self.segment.rows.columns.get(column)
        if held is not None and tag in held.values.tolist():
            return True
        waiting = self.waiting()
        return waiting is not None and tag in waiting.columns[column].values.tolist()

    def _from_tail(self, rows: Array) -> Batch | None:
        if not len(rows):
            return None
        held = self.segment.rows
        return self.tail.batch(rows, self.tail_rows, held.vectors.dtype, held.labels is not None)
