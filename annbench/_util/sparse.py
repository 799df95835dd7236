"""Sparse rows in the one form that the rest of the code takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from annbench._util.arrays import read_only


class SparseRows(csr_array):  # type: ignore[misc]
    """float32 in CSR, with ascending distinct columns and no stored zeros. It has a length."""

    def __len__(self) -> int:
        return int(self.shape[0])


def sparse_rows(matrix: Any) -> SparseRows:
    """A read-only copy."""
    rows = SparseRows(matrix.tocsr(copy=True))
    rows.check_format()
    rows.sum_duplicates()
    with np.errstate(over="ignore"):
        rows.data = rows.data.astype(np.float32, copy=False)
    rows.eliminate_zeros()
    return read_only(rows)  # type: ignore[no-any-return]


def stacked_rows(parts: Sequence[Any]) -> SparseRows:
    """One below the other."""
    # SciPy lists its blocks in a NumPy array, which would take equally long ones for nested lists.
    without_length = [csr_array(part) for part in parts]
    return read_only(SparseRows(vstack(without_length, "csr")))  # type: ignore[no-any-return]
