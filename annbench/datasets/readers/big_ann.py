"""fbin, u8bin, i8bin and their kin: the numbers of rows and dimensions, then the values."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import MappedRows, Rows, shape_text
from annbench.datasets.table import Contents, Table
from annbench.errors import InputError

TYPES = {".fbin": "<f4", ".u8bin": "u1", ".i8bin": "i1", ".f16bin": "<f2", ".ibin": "<i4"}
HEADER_BYTES = 8


def read(path: Path, request: ReadRequest) -> Contents:
    rows = read_array(path)
    values = rows.shape[0] * rows.shape[1]
    if (held := path.stat().st_size - HEADER_BYTES) != values * rows.dtype.itemsize:
        raise InputError(
            f"{path} holds {held:,} bytes, more than its header's {shape_text(rows.shape)} values "
            f"of type {rows.dtype}; the suffix must match the type: {', '.join(TYPES)}"
        )
    return Contents(Table(str(path), rows))


def read_array(path: Path, names: Sequence[str] = (), rows: int | None = None) -> Rows:
    """The file's first array. In a truth file, distances may follow the ids."""
    if path.stat().st_size < HEADER_BYTES:
        raise InputError(f"{path} is truncated inside its header")
    shape = tuple(np.fromfile(path, "<u4", count=2).tolist())
    dtype = np.dtype(TYPES.get(path.suffix.lower(), TYPES[".ibin"]))
    return MappedRows(path.absolute(), dtype, shape, HEADER_BYTES)
