"""`annbench.load`, and how the arguments of any Python call name a data set."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from annbench import datasets
from annbench.data_options import DataOptions
from annbench.datasets import Source
from annbench.errors import InputError, unknown
from annbench.registry import load_registry


def load(
    dataset: Source,
    *,
    plugins: str | Path | Iterable[str | Path] = (),
    **data_options: Any,
) -> datasets.Dataset:
    """The `train` and `test` vectors, and their labels. Arguments are as for `annbench.run`."""
    queries = data_options.pop("queries", None)
    source, options = source_and_options(dataset, queries, None, None, data_options, ["plugins"])
    if options.folds:
        raise InputError("annbench.load gives one split, and takes no folds")
    return datasets.load(source, options, load_registry(plugins).named_sets)[0]


def source_and_options(
    dataset: Source,
    queries: Any,
    labels: ArrayLike | None,
    query_labels: ArrayLike | None,
    data_options: Mapping[str, Any],
    other_names: Iterable[str],
) -> tuple[Source, DataOptions]:
    """What a call's arguments say about its data. `other_names` help to word a typing error."""
    known = {each.name for each in fields(DataOptions)}
    if strange := data_options.keys() - known:
        raise unknown("argument", min(strange), [*known, *other_names])
    arrays = {"train_labels": labels, "test_labels": query_labels}
    if np.ndim(queries):
        arrays["test"], queries = queries, None
    return _with_arrays(dataset, arrays), DataOptions(queries=queries, **data_options)


def _with_arrays(dataset: Source, arrays: Mapping[str, Any]) -> Source:
    given = {name: array for name, array in arrays.items() if array is not None}
    if not given:
        return dataset
    if isinstance(dataset, str | os.PathLike | Mapping):
        raise InputError("query vectors and labels go with training vectors, not with a data set")
    return {"train": dataset, **given}
