"""Rows in the type that a metric is defined on: packed bits, or sets as sparse rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from annbench._util.arrays import BLOCK_VALUES, is_sparse
from annbench.datasets.metrics import Metric
from annbench.datasets.rows import Array, Rows, StackedRows
from annbench.datasets.table import Contents, Table
from annbench.errors import InputError
from annbench.plugin.protocol import VectorType

_FEWEST_BITS_IN_A_WORD = 26
"""Of 32 or 64. Numbers that need so many are no counts."""


def vector_type(rows: Any, metric: Metric) -> VectorType:
    """Of rows that have been through `typed_for`."""
    if is_sparse(rows):
        return "sparse"
    return "bits" if metric.needs else rows.dtype.name


def typed_for(contents: Contents, metric: Metric, standardize: bool) -> Contents:
    """Training rows and queries in one type."""
    tables = [table for table in (contents.train, contents.test) if table is not None]
    bits = metric.name == "hamming" or (metric.name == "jaccard" and _holds_packed_bits(tables[0]))
    sparse = not bits and (metric.name == "jaccard" or is_sparse(contents.train.rows))
    if (sparse or bits) and standardize:
        raise InputError(f"{'sparse rows' if sparse else 'bits'} cannot be standardized")
    if sparse and not metric.takes_sparse:
        raise InputError(f"{contents.train.origin} is sparse, and {metric} takes only dense rows")
    if bits:
        singly = _holds_single_bits(tables[0])
        tables = [replace(t, rows=packed(t, singly), columns=None) for t in tables]
    else:
        tables = [replace(t, rows=as_sparse(t.rows)) if sparse else _dense(t) for t in tables]
    return replace(contents, train=tables[0], test=tables[1] if contents.test else None)


def as_sparse(rows: Any) -> Any:
    from scipy.sparse import csr_array, vstack

    from annbench._util.sparse import SparseRows, sparse_rows

    if not is_sparse(rows):
        rows = vstack([csr_array(block.astype(np.float32)) for block in _blocks(rows)])
    return rows if isinstance(rows, SparseRows) else sparse_rows(rows)


def stacked(parts: Sequence[Rows]) -> Rows:
    if not any(map(is_sparse, parts)):
        return StackedRows(parts)
    from annbench._util.sparse import stacked_rows

    return stacked_rows([as_sparse(part) for part in parts])


def packed(table: Table, singly: bool) -> Rows:
    """From one value for each bit, or else from integers that hold several."""
    dtype = table.rows.dtype
    if dtype == np.uint8 and not singly and not is_sparse(table.rows):
        return table.rows
    parts = []
    for block in _blocks(table.rows):
        if singly and np.isin(block, (-1, 0, 1)).all():
            parts.append(np.packbits(block > 0, axis=1))
        elif not singly and (dtype.kind == "u" or dtype == np.int8):
            parts.append(np.ascontiguousarray(block).view(np.uint8))
        elif not singly and _are_bytes(block):
            parts.append(block.astype(np.int16).astype(np.uint8))
        else:
            raise InputError(
                f"{table.origin}: bits must be booleans, zeros and ones, or packed in bytes; "
                "to use the signs of these values, pass vectors > 0"
            )
    return np.concatenate(parts)


def _are_bytes(block: Array) -> bool:
    """In a wider type, as a text file gives them. They may be signed."""
    return bool(((block >= -128) & (block <= 255) & (block == np.rint(block))).all())


def _holds_single_bits(table: Table) -> bool:
    """Bytes always count as packed, which gives zeros and ones the same distances."""
    if (dtype := table.rows.dtype) in (np.bool_, np.uint8):
        return bool(dtype == np.bool_)
    return all(np.isin(block, (-1, 0, 1)).all() for block in _blocks(table.rows))


def _holds_packed_bits(table: Table) -> bool:
    """Under jaccard, as against a column for each member of a set, with a 1 or a count in it."""
    dtype = table.rows.dtype
    if is_sparse(table.rows) or dtype == np.bool_:
        return False
    if dtype == np.uint8:
        return bool(max(block.max() for block in _blocks(table.rows)) != 1)
    sample = next(_blocks(table.rows))
    sizes = np.abs(sample[sample != 0].astype(np.float64))
    if dtype.kind not in "iu":
        bits = 8  # as a text file or a frame may give them
    else:
        bits = 8 if _are_bytes(sample) else min(8 * dtype.itemsize, _FEWEST_BITS_IN_A_WORD)
    # Packed bits are set about equally often in each place. A count seldom reaches the top two.
    reaches_top = len(sizes) > 0 and np.mean(sizes >= 2 ** (bits - 2)) > 0.1
    if not reaches_top or (dtype.kind == "f" and not _are_bytes(sample)):
        return False
    if dtype == np.int8 or (dtype.kind == "u" and bits == _FEWEST_BITS_IN_A_WORD):
        return True
    as_bits = "rows.astype('uint8')" if bits == 8 else "rows.view('uint8')"
    raise InputError(
        f"{table.origin}: under jaccard these {dtype} may be packed bits or counts; "
        f"give {as_bits} if they are bits, or rows != 0 if they are counts"
    )


def _dense(table: Table) -> Table:
    if not is_sparse(table.rows):
        return table
    return replace(table, rows=np.concatenate(list(_blocks(table.rows))))


def _blocks(rows: Any) -> Any:
    step = max(1, BLOCK_VALUES // int(np.prod(rows.shape[1:])))
    for start in range(0, rows.shape[0], step):
        block: Array = rows[start : start + step]
        yield block.toarray() if is_sparse(block) else block.reshape(len(block), -1)  # type: ignore[attr-defined]
