"""Parquet, Arrow, Feather and JSON Lines, with columns of numbers or of embeddings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import json

from annbench.datasets.readers.text import open_text
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, Rows, require_memory
from annbench.datasets.table import Contents
from annbench.datasets.tables.columns import Column
from annbench.datasets.tables.contents import contents_of_sheet, lone_column
from annbench.datasets.tables.sheet import Sheet
from annbench.errors import InputError

BATCH_ROWS = 8192
LONGEST_LINE = 2**24

Chunks = Callable[[], Iterable[Any]]
"""Gives a column's Arrow arrays, anew each time."""


def read(path: Path, request: ReadRequest) -> Contents:
    return contents_of_sheet(_sheet(path, request), request)


def read_array(path: Path, names: Sequence[str], rows: int | None) -> Rows:
    return lone_column(_sheet(path, ReadRequest()), names)


def _sheet(path: Path, request: ReadRequest) -> Sheet:
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return Sheet(str(path), _parquet_columns(path, request))
        table = _table(path)
        table = table.slice(0, request.limit_for(table.column_names))
        return Sheet(str(path), _columns_of(table, path) if len(table) else [])
    except pa.ArrowException as error:
        cause = " ".join(str(error).split())
        raise InputError(f"cannot read {path}: it is truncated or damaged ({cause})") from error
    finally:
        pa.default_memory_pool().release_unused()


def _table(path: Path) -> Any:
    if ".json" not in "".join(path.suffixes[-2:]).lower() and ".ndjson" not in path.name.lower():
        source = pa.memory_map(str(path))
        is_file = source.read_at(6, 0) == b"ARROW1"  # Hugging Face saves streams
        return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source).read_all()
    with open_text(path, "utf-8-sig") as stream:
        if stream.read(64).lstrip().startswith("["):
            import pandas as pd

            stream.seek(0)
            return pa.Table.from_pandas(pd.read_json(stream, dtype=False, precise_float=True))
    return json.read_json(path, json.ReadOptions(block_size=LONGEST_LINE))


def _parquet_columns(path: Path, request: ReadRequest) -> list[Column]:
    with pq.ParquetFile(path) as file:
        fields = list(file.schema_arrow)
        rows = min(request.limit_for(file.schema_arrow.names) or 2**63, file.metadata.num_rows)
        require_memory(path, (rows, len(fields)), 4)
        if not rows:
            return []

        def batches(names: list[str]) -> Iterator[Any]:
            left = rows
            for batch in file.iter_batches(BATCH_ROWS, columns=names):
                yield batch.slice(0, left)
                if (left := left - len(batch)) <= 0:
                    return

        def lists_in(name: str) -> Chunks:
            return lambda: (batch[0] for batch in batches([name]))

        # Lists are read batch by batch, so that they are not held twice.
        flat = [field.name for field in fields if not _holds_numbers(field.type, least_depth=1)]
        if rows == file.metadata.num_rows or not flat:
            table = file.read(flat)
        else:
            table = pa.Table.from_batches(list(batches(flat)))
        return [
            column
            for field in fields
            for column in (
                _columns_of(table.select([field.name]), path)
                if field.name in flat
                else [Column(field.name, _matrix(lists_in(field.name), rows, path))]
            )
        ]


def _columns_of(table: Any, path: Path) -> list[Column]:
    """A structure's fields become columns such as `embedding.values`."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return [
        Column(name, _cells(values, path))
        for name, values in zip(table.column_names, table.columns, strict=True)
    ]


def _cells(values: Any, path: Path) -> Array:
    if _holds_numbers(values.type, least_depth=1):
        return _matrix(lambda: values.chunks, len(values), path)
    if _holds_numbers(values.type):
        return np.asarray(values.to_numpy())
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return np.asarray(values.to_numpy(), object)
    return np.fromiter(values.to_pylist(), object, len(values))


def _matrix(chunks: Chunks, rows: int, path: Path) -> Array:
    """If the lists are uneven, one array per row."""
    matrix, filled = None, 0
    for values, lengths in map(_flattened, filter(len, chunks())):
        if matrix is None:
            require_memory(path, (rows, int(lengths[0])), values.itemsize)
            matrix = np.empty((rows, lengths[0]), values.dtype)
        if (lengths != matrix.shape[1]).any() or values.dtype != matrix.dtype or not lengths[0]:
            parts = map(_flattened, filter(len, chunks()))
            uneven = (row for flat, sizes in parts for row in np.split(flat, sizes.cumsum()[:-1]))
            return np.fromiter((row if len(row) else None for row in uneven), object, rows)
        matrix[filled : filled + len(lengths)] = values.reshape(len(lengths), matrix.shape[1])
        filled += len(lengths)
    assert matrix is not None
    return matrix


def _flattened(lists: Any) -> tuple[Array, Array]:
    """All numbers of lists at any depth, and how many belong to each row."""
    lists = getattr(lists, "storage", lists)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
    if not _holds_numbers(lists.type, least_depth=2):
        return lists.flatten().to_numpy(zero_copy_only=False), lengths
    values, inner = _flattened(lists.flatten())
    return values, np.diff(np.r_[0, inner.cumsum()][np.r_[0, lengths.cumsum()]])


def _holds_numbers(kind: Any, least_depth: int = 0) -> bool:
    """In at least so many levels of lists."""
    kind = getattr(kind, "storage_type", kind)
    if pa.types.is_nested(kind):
        return hasattr(kind, "value_type") and _holds_numbers(kind.value_type, least_depth - 1)
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean
    return least_depth <= 0 and any(test(kind) for test in tests)
