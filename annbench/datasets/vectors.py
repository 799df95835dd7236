"""Any array-like as the vectors that an algorithm is given."""

from typing import Any

import numpy as np

from annbench._util.arrays import Vectors, widened
from annbench.datasets.in_memory import as_array
from annbench.datasets.labels import as_label_list
from annbench.datasets.lazy_rows import all_rows
from annbench.datasets.metrics import Metric
from annbench.datasets.table import Contents, Table
from annbench.datasets.validation import valid_rows
from annbench.datasets.vector_types import typed_for
from annbench.errors import InputError


def as_table(values: Any, name: str, labels: Any = None) -> Table:
    """An array-like as it is given, with all its columns. `name` is for messages."""
    columns = [str(column) for column in values.columns] if hasattr(values, "columns") else None
    listed = None if labels is None else as_label_list(labels, "labels")
    return Table(name, as_array(values, name), listed, columns)


def as_vectors(values: Any, name: str = "vectors", metric: Metric | None = None) -> Vectors:
    """Read-only, finite float32 rows in C order, each valid under `metric`; or bits, or sets.

    Images are flattened. An array that already qualifies is not copied.
    """
    shape: tuple[int, ...] = getattr(values, "shape", ())
    if len(shape) == 2 and shape[0] == 0:
        return np.empty(shape, np.float32)
    table = as_table(values, name)
    if metric and metric.needs:
        table = typed_for(Contents(table), metric, False).train
    rows = valid_rows(all_rows(table), metric, None, []).read()
    return metric.as_queries(rows) if metric else widened(rows)


def columns_of(values: Any) -> list[Any] | None:
    return list(values.columns) if hasattr(values, "columns") else None


def require_same_columns(wanted: list[Any] | None, values: Any, name: str) -> None:
    if wanted and columns_of(values) not in (None, wanted):
        raise InputError(
            f"the {name}' columns differ from the vectors' in name or order; "
            f"select the same ones, as in {name}[vectors.columns]"
        )
