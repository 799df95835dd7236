"""`annbench.load`, and how the arguments of any Python call name a data set."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, overload

import numpy as np

from annbench.datasets import Dataset, Source, load_lazily
from annbench.datasets.vectors import columns_of, require_same_columns
from annbench.errors import InputError
from annbench.index import Spec
from annbench.options import DataOptions
from annbench.plugin.registry import load_registry
from annbench.workloads.spec_data import SpecData


@overload
def load(dataset: Spec, **data_options: Any) -> SpecData: ...
@overload
def load(
    dataset: Source, *, plugins: str | Path | Iterable[str | Path] = (), **data_options: Any
) -> Dataset: ...
def load(
    dataset: Source, *, plugins: str | Path | Iterable[str | Path] = (), **data_options: Any
) -> Dataset | SpecData:
    """The `train` and `test` vectors, and their labels. Arguments are as for `annbench.run`.

    Given a spec, it reads every row of the data set that the spec names, for `annbench.build`.
    """
    if isinstance(dataset, Spec):
        from annbench.api.specs import data_of

        return data_of(dataset, data_options | ({"plugins": plugins} if plugins else {}))
    values = with_arrays(dataset, data_options)
    source = values.pop("dataset")
    if (options := DataOptions.given(values)).folds:
        raise InputError("annbench.load gives one split, and takes no folds")
    registry = load_registry(plugins)
    return load_lazily(source, options, registry.named_sets, True, registry.readers)[0].widened()


def with_arrays(dataset: Source, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A call's options, with any arrays of labels and queries made part of its `dataset`."""
    values = dict(keywords)
    arrays = {"train_labels": values.pop("labels", None)}
    arrays["test_labels"] = values.pop("query_labels", None)
    arrays["test"] = values.pop("queries") if np.ndim(values.get("queries", 0)) else None
    if given := {name: array for name, array in arrays.items() if array is not None}:
        if isinstance(dataset, str | os.PathLike | Mapping):
            raise InputError("query vectors and labels go with training vectors, not a data set")
        require_same_columns(columns_of(dataset), arrays["test"], "queries")
        dataset = {"train": dataset, **given}
    return {"dataset": dataset, **values}
