"""What a reader finds in a file, before anything is checked, split or converted."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from annbench._util.arrays import is_sparse
from annbench.datasets.rows import Array, Rows, shape_text
from annbench.errors import InputError

NUMBER_KINDS = "biuf"
MOST_DIMENSIONS, MOST_SPARSE_DIMENSIONS = 2**20, 2**27


def row_number(row: int) -> str:
    return f"row {row} (counted from 0)"


@dataclass(frozen=True, eq=False)
class Table:
    """Vectors as they are stored, with what it takes to point at one of them in a message."""

    origin: str
    rows: Rows
    labels: Array | None = None
    columns: Sequence[str] | None = None
    """The features' names, if they have any."""
    all_columns: Sequence[str] = ()
    """The names of all the file's columns, used or not."""
    used_columns: Sequence[int] = ()
    """The positions in `all_columns` of the features, and then of the label. Names may repeat."""
    label_column: str | None = None
    vector_column: str | None = None
    """The one column or array that holds the vectors."""
    feature_numbers: range | None = None
    """In a format that states no width: from the first feature that the rows use to the last."""
    feature_names: Sequence[str] | None = None
    """Of a matrix whose columns are named beside it. Queries must have the same."""
    ids: Array | None = None
    attributes: Mapping[str, Array] = field(default_factory=dict)
    """The other columns."""
    in_source: Array | None = None
    """Which of the source's rows these are, if the reader had to drop some."""
    place: Callable[[int], str] = row_number
    """Where the user finds a row."""
    texts: Mapping[int, Array] = field(default_factory=dict)
    """For each feature with cells that are not numbers, its cells as they were written."""

    def __post_init__(self) -> None:
        shape, dtype = self.rows.shape, self.rows.dtype
        if dtype.kind not in NUMBER_KINDS:
            raise InputError(f"{self.origin} holds values of type {dtype}, not real numbers")
        if len(shape) < 2:
            raise InputError(
                f"{self.origin} is a list of {shape_text(shape)} numbers; "
                "vectors need two axes, (rows, dimensions)"
            )
        if 0 in shape:
            raise InputError(f"{self.origin} is empty: its shape is {shape_text(shape)}")
        if self.dimensions > (
            most := MOST_SPARSE_DIMENSIONS if is_sparse(self.rows) else MOST_DIMENSIONS
        ):
            raise InputError(
                f"{self.origin} has {self.dimensions:,} dimensions; the limit is {most:,}"
            )
        if self.labels is not None and len(self.labels) != len(self):
            raise InputError(
                f"{self.origin} has {len(self):,} rows but {len(self.labels):,} labels"
            )

    def __len__(self) -> int:
        return self.rows.shape[0]

    @property
    def classes(self) -> Array | None:
        """The labels, once they are numbered, unless they are targets."""
        return None if self.labels is None or self.labels.dtype.kind == "f" else self.labels

    @property
    def dimensions(self) -> int:
        return math.prod(self.rows.shape[1:])


@dataclass(frozen=True, eq=False)
class Contents:
    """Everything that one source provides."""

    train: Table
    test: Table | None = None
    truth: Rows | None = None
    metric: str | None = None
    notes: Sequence[str] = ()
    task: str | None = None
    """What the labels are for, if the source knows."""
