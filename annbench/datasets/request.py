"""What a reader is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from annbench.datasets.table import Table
from annbench.datasets.tables.lookalikes import LABEL_NAMES
from annbench.options import DataOptions
from annbench.plugin.reader import Reader


@dataclass(frozen=True)
class ReadRequest:
    options: DataOptions = field(default_factory=DataOptions)
    limit: int | None = None
    """If the file has no labels, rows after this many are not needed."""
    like: Table | None = None
    """When reading queries or a further shard, the training rows, whose columns they must have."""
    readers: Sequence[Reader] = ()

    def limit_for(self, columns: Sequence[str]) -> int | None:
        """The limit for a file with these columns. All labels are needed to sample by class."""
        named = any(name.lower() in LABEL_NAMES for name in columns)
        return None if named or self.options.label is not None else self.limit
