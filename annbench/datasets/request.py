"""What a reader is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from annbench.datasets.labels import LABEL_NAMES
from annbench.datasets.table import Table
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

    def options_for(self, columns: Sequence[str]) -> DataOptions:
        """Queries have the training rows' label and vectors, but may lack any other column."""
        if self.like is None:
            return self.options

        def present(*names: object) -> tuple[str, ...]:
            own = {name.lower() for name in columns}
            parts = (part for name in names if name for part in {str(name), *str(name).split(",")})
            return tuple(part for part in parts if part.lower() in own)

        given, like = self.options, self.like
        return replace(
            given,
            label=like.label_column if like.label_column in columns else None,
            vectors=like.vector_column if like.vector_column in columns else None,
            id=next(iter(present(given.id)), None),
            ignore=present(*given.ignore),
            keep=present(*given.keep),
        )
