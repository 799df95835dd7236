"""Checking a user's queries, or further rows, against the vectors of an index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import is_sparse
from annbench.datasets import as_vectors, metric_named
from annbench.datasets.in_memory import as_array
from annbench.datasets.vector_types import as_sparse, vector_type
from annbench.datasets.vectors import columns_of, require_same_columns
from annbench.errors import InputError
from annbench.kernels import kernel
from annbench.plugin.protocol import TrainingSet


@dataclass(frozen=True, eq=False)
class Intake:
    """What was done to the vectors, and so must be done to all that follows."""

    columns: list[Any] | None = None
    centre: NDArray[Any] | None = None
    classes: Sequence[str] = ()

    def like(self, train: TrainingSet, values: Any, name: str) -> Any:
        """Comparable with `train.vectors`. Numbers become float32."""
        columns, dimensions = columns_of(values), train.vectors.shape[1]
        require_same_columns(self.columns, values, name)
        array: Any = as_array(values, name)
        metric = metric_named(train.metric)
        bits = vector_type(train.vectors, metric) == "bits"
        if bits:
            metric = metric_named("hamming")  # which takes all rows as bits, however they look
        if array.ndim == 1 and (len(array) == dimensions or metric.needs):
            raise InputError(f"{name} need two axes; for just one, pass it as x.reshape(1, -1)")
        if is_sparse(array) != is_sparse(train.vectors) and array.ndim == 2 and len(array):
            array = array.toarray() if is_sparse(array) else as_sparse(as_vectors(array, name))
        if bits and array.ndim == 2:
            array = _as_bits(array, dimensions)
        checked = as_vectors(
            values if columns and not metric.needs and not is_sparse(array) else array, name, metric
        )
        if checked.shape[1] != dimensions and (len(checked) or not metric.needs):
            unit = "bytes" if bits else "dimensions"
            raise InputError(
                f"the {name} have {checked.shape[1]} {unit}, but the index has {dimensions}"
            )
        if self.centre is None or not len(checked):
            return checked
        return as_vectors(array.reshape(checked.shape) - self.centre)


def _as_bits(rows: NDArray[Any], width: int) -> NDArray[Any]:
    """Zeros and ones may be single bits, or words of packed ones. The index's bytes tell which."""
    if rows.dtype.kind == "u" and rows.shape[1] * rows.itemsize == width:
        return np.ascontiguousarray(rows).view(np.uint8)
    if rows.shape[1] != width:
        return rows.astype(bool) if np.isin(rows, (0, 1)).all() else rows
    if rows.dtype.kind in "if" and np.isin(rows, (-1, 0, 1)).all():
        return rows.astype(np.uint8)
    return rows


@kernel
def surely_valid(queries: NDArray[Any], dimensions: int, cosine: bool) -> bool:
    """Rows of that width, finite as float32, under cosine not zero. NumPy is too slow to ask."""
    for row in range(len(queries)):
        total = np.float32(0)
        for axis in range(queries.shape[1]):
            total += abs(np.float32(queries[row, axis]))
        if not total < np.inf or (cosine and total == 0):
            return False
    return len(queries) > 0 and queries.shape[1] == dimensions
