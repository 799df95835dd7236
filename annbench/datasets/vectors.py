"""Any array-like as the vectors that an algorithm is given."""

from typing import Any

import numpy as np

from annbench._util.arrays import Vectors
from annbench.datasets.in_memory import as_array
from annbench.datasets.labels import as_label_list
from annbench.datasets.lazy_rows import all_rows
from annbench.datasets.metrics import Metric
from annbench.datasets.table import Table
from annbench.datasets.validation import valid_rows


def as_table(values: Any, name: str, labels: Any = None) -> Table:
    """An array-like as it is given, with all its columns. `name` is for messages."""
    columns = [str(column) for column in values.columns] if hasattr(values, "columns") else None
    listed = None if labels is None else as_label_list(labels, "labels")
    return Table(name, as_array(values, name), listed, columns)


def as_vectors(values: Any, name: str = "vectors", metric: Metric | None = None) -> Vectors:
    """Read-only, finite float32 rows in C order, each valid under `metric`.

    Images are flattened. An array that already qualifies is not copied.
    """
    shape: tuple[int, ...] = getattr(values, "shape", ())
    if len(shape) == 2 and shape[0] == 0:
        return np.empty(shape, np.float32)
    return valid_rows(all_rows(as_table(values, name)), metric, None, []).read()
