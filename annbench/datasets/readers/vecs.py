"""fvecs, bvecs and ivecs: each row is its length, then its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, MappedRows, Rows
from annbench.datasets.table import MOST_DIMENSIONS, Contents, Table, row_number
from annbench.errors import InputError

TYPES = {".fvecs": "<f4", ".bvecs": "u1", ".ivecs": "<i4"}


@dataclass(frozen=True)
class _CheckedRows:
    """The values alone. Each row's length is checked when the row is read."""

    records: MappedRows
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __getitem__(self, rows: slice) -> Array:
        records = self.records[rows]
        for wrong in np.flatnonzero(records["length"] != self.shape[1])[:1]:
            raise InputError(
                f"{self.records.path}, {row_number((rows.start or 0) + wrong)}: "
                f"{records['length'][wrong]:,} dimensions, where row 0 has {self.shape[1]:,}"
            )
        return records["values"]


def read(path: Path, request: ReadRequest) -> Contents:
    notes = ["An .ivecs file usually holds truth (--truth-file); here it is read as vectors"]
    is_ids = path.suffix.lower() == ".ivecs"
    return Contents(Table(str(path), read_array(path)), notes=notes if is_ids else ())


def read_array(path: Path, names: Sequence[str] = (), rows: int | None = None) -> Rows:
    dtype = np.dtype(TYPES[path.suffix.lower()])
    with path.open("rb") as stream:
        dimensions = int.from_bytes(stream.read(4), "little", signed=True)
    if not 0 < dimensions <= MOST_DIMENSIONS:
        raise InputError(
            f"{path} is not in its suffix's format: it claims {dimensions:,} dimensions"
        )
    record = np.dtype([("length", "<i4"), ("values", dtype, (dimensions,))])
    count, spare = divmod(path.stat().st_size, record.itemsize)
    checked = _CheckedRows(
        MappedRows(path.absolute(), record, (count,)), dtype, (count, dimensions)
    )
    if spare:
        checked[:]  # a row of another length is the likelier cause, and is named first
        raise InputError(
            f"{path} is truncated: {row_number(count)} has {spare:,} of {record.itemsize:,} bytes"
        )
    return checked
