"""Any array-like as the vectors that an algorithm is given."""

from typing import Any

import numpy as np

from annbench.algorithm import Metric
from annbench.arrays import Vectors
from annbench.datasets.in_memory import as_array
from annbench.datasets.selection import all_rows
from annbench.datasets.table import Table
from annbench.datasets.validation import first_fault, invalid_rows
from annbench.errors import InputError


def as_vectors(values: Any, name: str = "vectors", metric: Metric | None = None) -> Vectors:
    """Read-only, finite float32 rows in C order; under cosine, none of them zero.

    Images are flattened. An array that already qualifies is not copied. `name` is for messages.
    """
    array = as_array(values, name)
    if array.ndim == 2 and len(array) == 0:
        return np.empty(array.shape, np.float32)
    columns = [str(column) for column in values.columns] if hasattr(values, "columns") else None
    rows = all_rows(Table(name, array, columns=columns))
    if (invalid := invalid_rows(rows, metric)).any():
        raise InputError(first_fault(rows, invalid))
    return rows.read()
