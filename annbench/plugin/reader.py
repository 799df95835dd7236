"""A file format that a plugin reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Reader:
    """What the `annbench_readers` hook returns."""

    suffixes: Sequence[str]
    """Such as `(".las", ".las.gz")`."""
    read: Callable[..., Any]
    """Called with the path. It returns vectors, a DataFrame, `(vectors, labels)`, or a mapping as
    a `NamedSet` does. A parameter `request` gets the options, and how many rows are needed."""
    read_array: Callable[..., Any] | None = None
    """For a file of labels or truth that `read` would not give as one array or table. It gets the
    path, what such an array may be called, and how many rows it should have, or None."""
