"""A data set as it is shipped."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from annbench.datasets import Dataset
from annbench.datasets.rows import Array


@dataclass(frozen=True, eq=False)
class SpecData:
    """What `annbench.load(spec)` gives: every row of the spec's data set, for `annbench.build`."""

    dataset: Dataset
    """As the algorithm gets it, so perhaps centred or standardized."""
    ids: Array | None
    """None where they are the rows' numbers."""
    attributes: Mapping[str, Any]
    """The columns that the filter asks about."""
    queries: Any
    """The data set's own, or else its first rows. The index takes them as they are."""
    filter: Any
    """What the run asked for those queries, or None."""
