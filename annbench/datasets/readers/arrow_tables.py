"""Parquet, Arrow and Feather, with columns of numbers or of embeddings."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from annbench.datasets.readers.arrow_columns import (
    Chunks,
    columns_of_table,
    holds_numbers,
    matrix_of,
)
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Rows, require_memory
from annbench.datasets.table import Contents
from annbench.datasets.tables.columns import Column
from annbench.datasets.tables.contents import contents_of_sheet, lone_column
from annbench.datasets.tables.sheet import Sheet
from annbench.errors import InputError

BATCH_ROWS = 8192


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
        return Sheet(str(path), columns_of_table(table, path) if len(table) else [])
    except pa.ArrowNotImplementedError as error:
        raise NotImplementedError(error) from error
    except pa.ArrowException as error:
        cause = " ".join(str(error).split())
        raise InputError(f"cannot read {path}: it is truncated or damaged ({cause})") from error
    finally:
        pa.default_memory_pool().release_unused()


def _table(path: Path) -> Any:
    source = pa.memory_map(str(path))
    is_file = source.read_at(6, 0) == b"ARROW1"  # Hugging Face saves streams
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source).read_all()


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
        flat = [field.name for field in fields if not holds_numbers(field.type, least_depth=1)]
        if rows == file.metadata.num_rows or not flat:
            table = file.read(flat)
        else:
            table = pa.Table.from_batches(list(batches(flat)))
        return [
            column
            for field in fields
            for column in (
                columns_of_table(table.select([field.name]), path)
                if field.name in flat
                else [Column(field.name, matrix_of(lists_in(field.name), rows, path))]
            )
        ]
