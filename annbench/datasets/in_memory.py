"""Sources that are Python objects."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from annbench._util.arrays import is_sparse
from annbench.datasets.dataset import Dataset
from annbench.datasets.named_arrays import contents_of_arrays
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array
from annbench.datasets.table import Contents
from annbench.datasets.tables.columns import columns_of_frame
from annbench.datasets.tables.contents import contents_of_sheet
from annbench.datasets.tables.sheet import Sheet
from annbench.datasets.vector_types import as_sparse
from annbench.errors import InputError

UNNAMED = "arrays"


def contents_of(source: Any, origin: str, request: ReadRequest) -> tuple[str, Contents]:
    """The name and contents of vectors, a DataFrame, a tuple, a mapping or a `Dataset`."""
    if isinstance(source, Dataset):
        contents = contents_of(_mapping(source), source.name, request)[1]
        train = replace(contents.train, attributes=source.train_attributes, ids=source.train_ids)
        test = contents.test and replace(contents.test, attributes=source.test_attributes)
        contents = replace(contents, train=train, test=test)
        return source.name, replace(contents, task=source.task)
    if hasattr(source, "iloc") and source.ndim == 2:
        return UNNAMED, contents_of_sheet(Sheet(origin, columns_of_frame(source)), request)
    if isinstance(source, tuple) and len(source) == 2:
        source = {"train": source[0], "train_labels": source[1]}
    elif not isinstance(source, Mapping):
        source = {"train": source}
    arrays = {
        str(name): as_array(value, f"{origin}[{name!r}]")
        for name, value in source.items()
        if value is not None and not isinstance(value, str)
    }
    contents = contents_of_arrays(arrays, origin, request)
    metric = source.get("metric") or source.get("distance")
    return UNNAMED, replace(contents, metric=metric, task=source.get("task"))


def as_array(values: Any, origin: str) -> Array:
    """Any array-like as a NumPy array or sparse rows. An array is not copied."""
    try:
        if is_sparse(values):
            return as_sparse(values)  # type: ignore[no-any-return]
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        array: Array = np.asarray(values)
        if array.dtype == object and array.ndim == 1 and len(array) and np.ndim(array[0]):
            return np.stack(list(array))  # a column of embeddings
        if array.dtype == object and array.ndim > 1:
            if hasattr(values, "iloc"):  # pandas's own missing value is no float
                return np.asarray(values.to_numpy(np.float64, na_value=np.nan))
            return array.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"{origin} must be rows of numbers, all of one length: {error}") from error
    return array


def _mapping(dataset: Dataset) -> dict[str, Any]:
    def named(labels: Array | None) -> Array | None:
        known = labels is not None and dataset.classes
        return np.array(dataset.classes)[labels] if known else labels

    return {
        "train": dataset.train,
        "test": dataset.test if len(dataset.test) else None,
        "train_labels": named(dataset.train_labels),
        "test_labels": named(dataset.test_labels),
        "neighbors": dataset.truth,
        "metric": dataset.metric,
    }
