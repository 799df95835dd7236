"""Rows with all that belongs to them: vectors, ids, labels and attributes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from annbench._util.arrays import is_sparse, read_only
from annbench.datasets.rows import Array
from annbench.index.columns import attributes_of, joined, stored_of
from annbench.index.ids import RowIds
from annbench.index.schema import Schema, Stored
from annbench.index.vectors import VectorStore
from annbench.plugin.attributes import Attribute, Attributes


class Batch(NamedTuple):
    """Checked rows on their way into an index, or out of it."""

    vectors: Any
    ids: Array
    labels: Array | None
    """Class numbers, or a regression's targets."""
    columns: Mapping[str, Stored]

    def followed_by(self, other: Batch) -> Batch:
        vectors: Any
        if is_sparse(self.vectors):
            from annbench._util.sparse import stacked_rows

            vectors = stacked_rows([self.vectors, other.vectors])
        else:
            vectors = np.concatenate([self.vectors, other.vectors])
        labels = None
        if self.labels is not None and other.labels is not None:
            labels = np.concatenate([self.labels, other.labels])
        columns = {name: _both(own, other.columns[name]) for name, own in self.columns.items()}
        return Batch(vectors, np.concatenate([self.ids, other.ids]), labels, columns)


def _both(first: Stored, second: Stored) -> Stored:
    # A column without values may not have had its type yet.
    values = [each.values for each in (first, second) if len(each.values)] or [second.values]
    missing = None
    if second.missing is not None:
        earlier = np.equal(first.counts, 0) if first.missing is None else first.missing
        missing = np.concatenate([earlier, second.missing])
    return Stored(np.concatenate(values), np.concatenate([first.counts, second.counts]), missing)


@dataclass(frozen=True, eq=False)
class Rows:
    """Numbered as an algorithm knows them. A deleted row leaves a hole, for a new one to fill."""

    vectors: VectorStore
    ids: RowIds
    labels: Array | None
    attributes: Attributes | None
    live: Array | None = None
    """None while there has been no hole."""

    @cached_property
    def count(self) -> int:
        return len(self.vectors) if self.live is None else int(np.count_nonzero(self.live))

    @property
    def columns(self) -> Mapping[str, Attribute]:
        return self.attributes or {}

    def holes(self) -> Array:
        return np.arange(0) if self.live is None else np.flatnonzero(~self.live)

    def live_mask(self) -> Array:
        """A new one."""
        return np.ones(len(self.vectors), bool) if self.live is None else self.live.copy()

    def batch(self, rows: Array) -> Batch:
        labels = None if self.labels is None else self.labels[rows]
        columns = {name: stored_of(column[rows]) for name, column in self.columns.items()}
        return Batch(self.vectors[rows], self.ids.take(rows), labels, columns)

    def without(self, rows: Array) -> Rows:
        live = self.live_mask()
        live[rows] = False
        ids = self.ids.without(rows, live)
        return Rows(self.vectors, ids, self.labels, indexed(self.columns, live), read_only(live))

    def with_batch(self, batch: Batch, schema: Schema, holes: Array) -> tuple[Rows, Array]:
        """And the numbers that its rows get: first these `holes`, then those past the last row."""
        earlier = len(self.vectors)
        filled = holes[: len(batch.ids)]
        size = earlier + len(batch.ids) - len(filled)
        rows = np.concatenate([filled, np.arange(earlier, size)])
        live = np.concatenate([self.live_mask(), np.ones(size - earlier, bool)])
        live[filled] = True

        # Where each row is found, once the batch has been put after the earlier rows.
        order = np.arange(size)
        order[rows] = earlier + np.arange(len(rows))
        labels = None
        if self.labels is not None and batch.labels is not None:
            labels = read_only(np.concatenate([self.labels, batch.labels])[order])
        columns = attributes_of(batch.columns, schema)
        if earlier:
            columns = {name: joined(self.columns[name], new) for name, new in columns.items()}
        if len(filled):
            columns = {name: column[order] for name, column in columns.items()}

        vectors = self.vectors.with_rows(rows, batch.vectors, size)
        ids = self.ids.with_ids(rows, batch.ids, size, live)
        return Rows(vectors, ids, labels, indexed(columns, live), read_only(live)), rows

    def without_holes(self) -> Rows:
        """Numbered afresh, as for a build."""
        if self.count == len(self.vectors):
            return replace(self, live=None)
        return self.only(np.flatnonzero(self.live_mask()))

    def only(self, rows: Array) -> Rows:
        labels = None if self.labels is None else read_only(self.labels[rows])
        columns = {name: column[rows] for name, column in self.columns.items()}
        ids = RowIds.of(self.ids.take(rows), len(rows))
        return Rows(self.vectors.only(rows), ids, labels, indexed(columns))


def indexed(columns: Mapping[str, Attribute], live: Array | None = None) -> Attributes | None:
    return Attributes(columns, live) if columns else None
