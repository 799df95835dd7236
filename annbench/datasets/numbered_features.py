"""Tables whose features are numbered, as in svmlight, where a file states no width.

A file is as wide as the features that its rows happen to use. So shards, and queries, are
brought to the range of them all.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annbench._util.arrays import is_sparse
from annbench.datasets.table import Table
from annbench.datasets.vector_types import as_sparse


def equally_wide(tables: Sequence[Table]) -> list[Table]:
    """Other tables stay as they are."""
    ranges = [table.feature_numbers for table in tables if table.feature_numbers is not None]
    if len(ranges) < len(tables):
        return list(tables)
    whole = range(min(own.start for own in ranges), max(own.stop for own in ranges))
    return [_widened(table, own, whole) for table, own in zip(tables, ranges, strict=True)]


def _widened(table: Table, own: range, whole: range) -> Table:
    from scipy.sparse import csr_array

    if own == whole:
        return table
    before = own.start - whole.start
    if is_sparse(table.rows):
        old = as_sparse(table.rows)
        parts = old.data, old.indices + before, old.indptr
        rows = as_sparse(csr_array(parts, shape=(len(table), len(whole))))
    else:
        rows = np.pad(table.rows[:], ((0, 0), (before, whole.stop - own.stop)))
    return replace(table, rows=rows, feature_numbers=whole)
