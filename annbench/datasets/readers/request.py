"""What a reader is asked for."""

from dataclasses import dataclass, field

from annbench.data_options import DataOptions
from annbench.datasets.table import Table


@dataclass(frozen=True)
class Request:
    options: DataOptions = field(default_factory=DataOptions)
    limit: int | None = None
    """If the file has no labels, rows after this many are not needed."""
    like: Table | None = None
    """When reading queries, the training rows, whose columns they must have."""
