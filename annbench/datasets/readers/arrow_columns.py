"""Arrow's columns as ours: numbers, a matrix of embeddings, or objects."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from annbench.datasets.cell_values import exact_array, ranked
from annbench.datasets.rows import Array, require_memory
from annbench.datasets.tables.columns import Column

Chunks = Callable[[], Iterable[Any]]
"""Gives a column's Arrow arrays, anew each time."""


def columns_of_table(table: Any, path: Path) -> list[Column]:
    """A structure's fields become columns such as `embedding.values`."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return [
        Column(name, _cells(values, path))
        for name, values in zip(table.column_names, table.columns, strict=True)
    ]


def _cells(values: Any, path: Path) -> Array:
    if holds_numbers(values.type, least_depth=1):
        return matrix_of(lambda: values.chunks, len(values), path)
    if holds_numbers(values.type):
        return exact_array(values)
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return np.asarray(values.to_numpy(), object)
    if pa.types.is_dictionary(values.type) and values.type.ordered:
        whole = values.combine_chunks()
        in_order = ranked(
            whole.dictionary.to_pylist(), whole.indices.cast("int64").fill_null(-1).to_numpy()
        )
        if in_order is not None:
            return in_order
    return np.fromiter(values.to_pylist(), object, len(values))


def matrix_of(chunks: Chunks, rows: int, path: Path) -> Array:
    """If the lists are uneven, one array per row."""
    matrix, filled = None, 0
    for values, lengths in map(_flattened, filter(len, chunks())):
        if matrix is None:
            require_memory(path, (rows, int(lengths[0])), values.itemsize)
            matrix = np.empty((rows, lengths[0]), values.dtype)
        if (lengths != matrix.shape[1]).any() or values.dtype != matrix.dtype or not lengths[0]:
            return np.fromiter(_uneven_rows(chunks), object, rows)
        matrix[filled : filled + len(lengths)] = values.reshape(len(lengths), matrix.shape[1])
        filled += len(lengths)
    assert matrix is not None
    return matrix


def _uneven_rows(chunks: Chunks) -> Iterator[Array | None]:
    """None for a missing list, which as a query's tags matches no row, unlike an empty one."""
    for lists in filter(len, chunks()):
        values, lengths = _flattened(lists)
        rows = np.split(values, lengths.cumsum()[:-1])
        for row, missing in zip(rows, lists.is_null().to_pylist(), strict=True):
            yield None if missing else row


def _flattened(lists: Any) -> tuple[Array, Array]:
    """All numbers of lists at any depth, and how many belong to each row."""
    lists = getattr(lists, "storage", lists)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
    if not holds_numbers(lists.type, least_depth=2):
        values = lists.flatten()
        if values.null_count:
            return exact_array(values), lengths
        return values.to_numpy(zero_copy_only=False), lengths
    values, inner = _flattened(lists.flatten())
    return values, np.diff(np.r_[0, inner.cumsum()][np.r_[0, lengths.cumsum()]])


def holds_numbers(kind: Any, least_depth: int = 0) -> bool:
    """In at least so many levels of lists."""
    kind = getattr(kind, "storage_type", kind)
    if pa.types.is_nested(kind):
        return hasattr(kind, "value_type") and holds_numbers(kind.value_type, least_depth - 1)
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean
    return least_depth <= 0 and any(test(kind) for test in tests)
