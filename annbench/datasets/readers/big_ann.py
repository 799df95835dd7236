"""fbin, u8bin, i8bin and their kin: the numbers of rows and dimensions, then the values."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import MappedRows, shape_text
from annbench.datasets.table import Contents, Table
from annbench.errors import InputError

TYPES = {".fbin": "<f4", ".u8bin": "u1", ".i8bin": "i1", ".f16bin": "<f2", ".ibin": "<i4"}
HEADER_BYTES = 8
CROPPED = r"\.crop_nb_(\d+)$"
"""How big-ann names the first rows of a larger file."""


def read(path: Path, request: ReadRequest) -> Contents:
    rows = read_array(path)
    values = rows.shape[0] * rows.shape[1]
    if (held := path.stat().st_size - rows.offset) != values * rows.dtype.itemsize:
        raise InputError(
            f"{path} holds {held:,} bytes, more than its header's {shape_text(rows.shape)} values "
            f"of type {rows.dtype}; the suffix must match the type: {', '.join(TYPES)}"
        )
    return Contents(Table(str(path), rows))


def read_array(path: Path, names: Sequence[str] = (), rows: int | None = None) -> MappedRows:
    """The file's first array. In a truth file, distances may follow the ids."""
    if path.stat().st_size < HEADER_BYTES:
        raise InputError(f"{path} is truncated inside its header")
    suffix = Path(re.sub(CROPPED, "", path.name)).suffix.lower()
    dtype, offset = np.dtype(TYPES.get(suffix, TYPES[".ibin"])), HEADER_BYTES
    count, dimensions = np.fromfile(path, "<u4", count=2).tolist()
    if dimensions == 0 and path.stat().st_size >= 2 * HEADER_BYTES:  # cuVS's header, of 64 bits
        (count, dimensions), offset = np.fromfile(path, "<u8", count=2).tolist(), 2 * HEADER_BYTES
    if cropped := re.search(CROPPED, path.name):
        count = min(count, int(cropped[1]))
    return MappedRows(path.absolute(), dtype, (count, dimensions), offset)
