"""`annbench.load`: a data set for the user's own code, read and split as a run would do it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from annbench import datasets
from annbench.api import several, source_and_options
from annbench.errors import InputError
from annbench.registry import load_registry


def load(
    dataset: datasets.Source,
    *,
    plugins: str | Path | Iterable[str | Path] = (),
    **data_options: Any,
) -> datasets.Dataset:
    """The `train` and `test` vectors, and their labels. Arguments are as for `annbench.run`."""
    queries = data_options.pop("queries", None)
    source, options = source_and_options(dataset, queries, None, None, data_options, ["plugins"])
    if options.folds:
        raise InputError("annbench.load gives one split, and takes no folds")
    return datasets.load(source, options, load_registry(several(plugins)).named_sets)[0]
