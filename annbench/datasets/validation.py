"""Finding the rows that no algorithm can be given."""

import numpy as np

from annbench.algorithm import Metric
from annbench.datasets.labels import MISSING
from annbench.datasets.rows import Array
from annbench.datasets.selection import Selection
from annbench.errors import InputError
from annbench.terminal import counted

LARGEST = np.finfo(np.float32).max


def invalid_rows(selection: Selection, metric: Metric | None) -> Array:
    """Which rows have a value that is no finite float32, no label or, under cosine, no length."""
    labels = selection.labels
    invalid = np.zeros(len(selection), bool) if labels is None else labels == MISSING
    floating = selection.table.rows.dtype.kind == "f" or selection.shift is not None
    if floating or metric == "cosine":
        for positions, stored in selection.blocks():
            block = selection.transformed(stored)
            if floating and not _plainly_finite(block):
                invalid[positions] |= ~_finite(block).all(axis=1)
            if metric == "cosine":
                # Nearly every row is settled by its first value.
                doubtful = np.flatnonzero(_single(block[:, 0]) == 0)
                invalid[positions][doubtful] |= ~_single(block[doubtful]).any(axis=1)
    return invalid


def first_fault(selection: Selection, invalid: Array) -> str:
    """The file, row, column and cause of the first invalid row."""
    table = selection.table
    first = selection.take(np.flatnonzero(invalid)[:1])
    row = int(first.numbers[0])
    [(_, stored)] = first.blocks()
    [values] = first.transformed(stored)
    where = f"{table.origin}, {table.place(row)}{'' if first.shift is None else ' once scaled'}"
    for column in np.flatnonzero(~_finite(values)).tolist():
        name = repr(table.columns[column]) if table.columns else column
        written = table.texts[column][row] if column in table.texts else None
        return f"{where}, column {name}: {_value_fault(values[column], written)}"
    if table.labels is not None and table.labels[row] == MISSING:
        column_name = f", column {table.label_column!r}" if table.label_column else ""
        return f"{where}{column_name}: the label is missing"
    return f"{where}: a zero vector has no cosine"


def valid_rows(
    selection: Selection, metric: Metric | None, drop: bool, notes: list[str]
) -> Selection:
    """The selection without its invalid rows if they may be dropped; otherwise they are refused."""
    invalid = invalid_rows(selection, metric)
    if not (count := int(invalid.sum())):
        return selection
    fault = first_fault(selection, invalid)
    if count == len(selection):
        raise InputError(f"{fault}, and no row is valid")
    if not drop:
        raise InputError(f"{fault}; pass --drop-invalid to drop {counted(count, 'invalid row')}")
    notes.append(f"Dropped {counted(count, 'invalid row')}. The first: {fault}")
    return selection.take(~invalid)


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
