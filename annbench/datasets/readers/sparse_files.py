"""Sparse matrices: SciPy's .npz and big-ann's .spmat."""

from pathlib import Path
from typing import Any

import numpy as np

from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, MappedRows, require_memory
from annbench.datasets.table import Contents, Table
from annbench.datasets.vector_types import as_sparse

_FULL = 1 / 3
"""With this share of its cells filled, a matrix is no larger as an array."""


def read_npz(path: Path) -> Contents:
    from scipy.sparse import load_npz

    try:
        return Contents(Table(str(path), as_sparse(load_npz(path))))
    except KeyError as error:
        raise ValueError(error) from error


def read_spmat(path: Path, request: ReadRequest) -> Contents:
    def part(dtype: str, count: int, offset: int) -> Array:
        return MappedRows(path, np.dtype(dtype), (count,), offset)[:]

    rows, columns, filled = part("<i8", 3, 0).tolist()
    starts, offset = part("<i8", rows + 1, 24), 8 * (rows + 4)
    places, values = part("<i4", filled, offset), part("<f4", filled, offset + 4 * filled)
    return Contents(Table(str(path), from_parts(values, places, starts, columns)))


def from_parts(values: Array, places: Array, starts: Array, columns: int) -> Any:
    from scipy.sparse import csr_array

    return as_sparse(csr_array((values, places, starts), shape=(len(starts) - 1, columns)))


def sparse_unless_full(matrix: Any, path: Path) -> Any:
    """For formats in which dense tables are also written."""
    if matrix.nnz < _FULL * np.prod(matrix.shape, dtype=float):
        return as_sparse(matrix)
    require_memory(path, matrix.shape, 4)
    return np.asarray(matrix.astype(np.float32).toarray())
