"""An array's first column is left out if it holds ids, as a sheet's is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from annbench.datasets.columns import Column
from annbench.datasets.lookalikes import FEWEST_FOR_A_PATTERN, looks_like_id
from annbench.datasets.rows import Array, Rows
from annbench.datasets.table import Contents, Table

FIRST = "1"
"""What `--keep` calls the first column."""
SURVEYED_ROWS = 1000


@dataclass(frozen=True)
class _AfterFirstColumn:
    whole: Rows

    @property
    def shape(self) -> tuple[int, ...]:
        return self.whole.shape[0], self.whole.shape[1] - 1

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.whole.dtype

    def __getitem__(self, rows: slice) -> Array:
        return self.whole[rows][:, 1:]


def without_row_numbers(contents: Contents, keep: Sequence[str]) -> Contents:
    """Queries lose the column too, unless they never had it."""
    train, test = contents.train, contents.test
    if FIRST in keep or not _starts_with_ids(train):
        return contents
    if test is not None and test.rows.shape[1:] == train.rows.shape[1:]:
        test = _trimmed(test)
    note = f"Columns left out: the first (an id or row number; --keep {FIRST} uses it)"
    return replace(contents, train=_trimmed(train), test=test, notes=[*contents.notes, note])


def _starts_with_ids(table: Table) -> bool:
    is_matrix = len(table.rows.shape) == 2 and not table.all_columns
    if not is_matrix or table.dimensions == 1 or len(table) < FEWEST_FOR_A_PATTERN:
        return False
    head = table.rows[:FEWEST_FOR_A_PATTERN][:, 0]
    if (head != np.rint(head)).any():  # settles nearly every array from a few rows
        return False
    first, *others = (Column(FIRST, cells) for cells in table.rows[:SURVEYED_ROWS].T)
    return looks_like_id(first, True, others)


def _trimmed(table: Table) -> Table:
    return replace(
        table,
        rows=_AfterFirstColumn(table.rows),
        first_column=1,
        columns=table.columns and table.columns[1:],
        texts={position - 1: cells for position, cells in table.texts.items()},
    )
