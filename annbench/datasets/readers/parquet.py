"""Parquet, with columns of numbers or one column of embeddings."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, Rows, require_memory
from annbench.datasets.table import Contents
from annbench.datasets.tables.column_roles import contents_of_sheet, lone_column
from annbench.datasets.tables.columns import Column, Sheet
from annbench.errors import InputError

BATCH_ROWS = 8192


def read(path: Path, request: ReadRequest) -> Contents:
    return contents_of_sheet(_sheet(path, request), request)


def read_array(path: Path, names: Sequence[str], rows: int | None) -> Rows:
    return lone_column(_sheet(path, ReadRequest()), names)


def _sheet(path: Path, request: ReadRequest) -> Sheet:
    try:
        with pq.ParquetFile(path) as file:
            rows = min(request.limit_for(file.schema_arrow.names) or 2**63, file.metadata.num_rows)
            require_memory(path, (rows, len(file.schema_arrow)), 4)
            if not rows:
                return Sheet(str(path), [])
            return Sheet(str(path), _columns(file, rows, path))
    except pa.ArrowException as error:
        raise InputError(f"cannot read {path}: it is truncated or damaged ({error})") from error


def _columns(file: Any, rows: int, path: Path) -> list[Column]:
    fields = list(file.schema_arrow)
    flat = [field.name for field in fields if not pa.types.is_nested(_stored(field.type))]
    if rows == file.metadata.num_rows:
        table = file.read(flat)
    else:
        table = pa.Table.from_batches(list(_batches(file, flat, rows))) if flat else None
    columns = []
    for field in fields:
        if field.name in flat:
            cells = _cells(table[field.name])
        elif _is_list_of_numbers(_stored(field.type)):
            cells = _embeddings(file, field.name, rows, path)
        else:
            cells = np.full(rows, str(field.type), object)  # structures count as text
        columns.append(Column(field.name, cells))
    return columns


def _batches(file: Any, names: list[str], rows: int) -> Iterator[Any]:
    for batch in file.iter_batches(BATCH_ROWS, columns=names):
        yield batch.slice(0, rows)
        if (rows := rows - len(batch)) <= 0:
            return


def _cells(values: Any) -> Array:
    if _is_number(values.type):
        return np.asarray(values.to_numpy())
    return np.fromiter(values.to_pylist(), object, len(values))


def _embeddings(file: Any, name: str, rows: int, path: Path) -> Array:
    """A matrix, filled batch by batch. If the lists are uneven, one array per row."""
    matrix, filled = None, 0
    for batch in _batches(file, [name], rows):
        lists = getattr(batch[0], "storage", batch[0])
        values = lists.flatten().to_numpy(zero_copy_only=False)
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        if matrix is None:
            require_memory(path, (rows, int(lengths[0])), values.itemsize)
            matrix = np.empty((rows, lengths[0]), values.dtype)
        if (lengths != matrix.shape[1]).any() or values.dtype != matrix.dtype:
            uneven = (each for part in _batches(file, [name], rows) for each in _rows_of(part[0]))
            return np.fromiter(uneven, object, rows)
        matrix[filled : filled + len(lists)] = values.reshape(len(lists), matrix.shape[1])
        filled += len(lists)
    assert matrix is not None
    return matrix


def _rows_of(lists: Any) -> Array:
    return np.asarray(lists.to_numpy(zero_copy_only=False))


def _stored(kind: Any) -> Any:
    return getattr(kind, "storage_type", kind)


def _is_list_of_numbers(kind: Any) -> bool:
    return hasattr(kind, "value_type") and _is_number(kind.value_type)


def _is_number(kind: Any) -> bool:
    return any(
        test(kind) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
    )
