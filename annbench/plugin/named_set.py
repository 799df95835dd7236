"""A data set that a plugin offers by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class NamedSet:
    """What the `annbench_datasets` hook returns."""

    name: str
    load: Callable[..., Any]
    """Called only when the set is used. It returns a path, vectors, `(vectors, labels)`, or a
    mapping with `train` and optionally `test`, `train_labels`, `test_labels`, `neighbors` and
    `metric`. `NAME:rows=5` calls it with `rows=5`; a parameter `seed` defaults to the run's."""
    description: str = ""
    drop_invalid: bool = False
    """It is published with rows that cannot be searched, which are dropped and counted."""
    downloaded: bool = False
    """`annbench list` then only counts it, unless it is asked for all."""
