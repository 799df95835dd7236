"""Finding the rows that no algorithm can be given."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from annbench._util.arrays import is_sparse
from annbench._util.terminal import counted
from annbench.datasets.labels import MISSING
from annbench.datasets.lazy_rows import LazyRows
from annbench.datasets.metrics import Metric
from annbench.datasets.rows import Array
from annbench.errors import InputError

LARGEST = np.finfo(np.float32).max


def invalid_rows(rows: LazyRows, metric: Metric | None) -> Array:
    """Which rows have a value that is no finite float32, no label or, under cosine, no length."""
    invalid = np.zeros(len(rows), bool) if rows.labels is None else _missing(rows.labels)
    if is_sparse(matrix := cast(Any, rows.table.rows)):  # an empty row is valid, and far from all
        owners = np.searchsorted(matrix.indptr, np.flatnonzero(~np.isfinite(matrix.data)), "right")
        return invalid | np.isin(rows.numbers, owners - 1)
    floating = rows.table.rows.dtype.kind == "f" or rows.shift is not None
    needs_length = metric is not None and metric.needs_length
    if floating or needs_length:
        for positions, stored in rows.blocks():
            block = rows.transformed(stored)
            if floating and not _plainly_finite(block):
                invalid[positions] |= ~_finite(block).all(axis=1)
            if needs_length:
                # Nearly every row is settled by its first value.
                doubtful = np.flatnonzero(_single(block[:, 0]) == 0)
                invalid[positions][doubtful] |= ~_single(block[doubtful]).any(axis=1)
    return invalid


def first_fault(rows: LazyRows, invalid: Array) -> str:
    """The file, row, column and cause of the first invalid row."""
    table = rows.table
    first = rows.take(np.flatnonzero(invalid)[:1])
    row = int(first.numbers[0])
    if is_sparse(table.rows):
        [values] = cast(Any, first.read()).toarray()
    else:
        [(_, stored)] = first.blocks()
        [values] = first.transformed(stored)
    where = f"{table.origin}, {table.place(row)}{'' if first.shift is None else ' once scaled'}"
    for column in np.flatnonzero(~_finite(values)).tolist():
        name = repr(table.columns[column]) if table.columns else column
        written = table.texts[column][row] if column in table.texts else None
        return f"{where}, column {name}: {_value_fault(values[column], written)}"
    if table.labels is not None and _missing(table.labels[row]):
        column_name = f", column {table.label_column!r}" if table.label_column else ""
        return f"{where}{column_name}: the label is missing"
    return f"{where}: a zero vector has no cosine"


def valid_rows(
    rows: LazyRows, metric: Metric | None, drop: bool | None, notes: list[str]
) -> LazyRows:
    """The rows without its invalid rows if they may be dropped; otherwise they are refused."""
    invalid = invalid_rows(rows, metric)
    if not (count := int(invalid.sum())):
        return rows
    fault = first_fault(rows, invalid)
    if drop is None:
        raise InputError(fault)
    if count == len(rows):
        raise InputError(f"{fault}, and no row is valid")
    _refuse_dropping_most(rows, count, metric, fault)
    if not drop:
        raise InputError(f"{fault}; pass --drop-invalid to drop {counted(count, 'invalid row')}")
    notes.append(f"Dropped {counted(count, 'invalid row')}. The first: {fault}")
    return rows.take(~invalid)


def _refuse_dropping_most(rows: LazyRows, invalid: int, metric: Metric | None, fault: str) -> None:
    """What is left of such a file is more likely stray numbers than data."""
    table = rows.table
    # Rows that the reader has dropped already count too.
    total = len(table if table.in_source is None else table.in_source)
    valid = len(table) - invalid
    if 2 * invalid > len(rows) and len(rows) < len(table):  # the chosen ones may just be unlucky
        every_row = replace(rows, numbers=np.arange(len(table)))
        valid = len(table) - int(invalid_rows(every_row, metric).sum())
    if 2 * valid < total:
        raise InputError(
            f"{fault}. Only {valid:,} of {total:,} rows are valid, and --drop-invalid does not "
            "drop most of a file; mend them, or --ignore that column"
        )


def _missing(labels: Array) -> Array:
    return np.asarray(~np.isfinite(labels) if labels.dtype.kind == "f" else labels == MISSING)


def _single(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def _plainly_finite(block: Array) -> bool:
    """One quick pass: any NaN, infinity or huge value spoils the sum of squares."""
    flat = block.ravel("K")
    with np.errstate(all="ignore"):
        return block.itemsize >= 4 and bool(np.sqrt(flat @ flat) < LARGEST)


def _finite(values: Array) -> Array:
    finite: Array = np.isfinite(_single(values))
    return finite


def _value_fault(value: float, written: object) -> str:
    if np.isinf(value):
        return "the value is infinite"
    if not np.isnan(value):
        return f"{value:g} is too large for float32, whose limit is {LARGEST:.1e}"
    if isinstance(written, str) and written.strip():
        return f"{written[:40]!r} is not a number"
    return "the value is missing or NaN"
