"""Chosen rows of a table, read in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from annbench._util.arrays import BLOCK_VALUES, Ids, Labels, Vectors, is_sparse, read_only
from annbench.datasets.rows import Array, require_memory
from annbench.datasets.table import Table
from annbench.plugin.protocol import NARROW


@dataclass(frozen=True, eq=False)
class LazyRows:
    """Rows that are converted only when they are read or indexed: to float32, unless narrow."""

    table: Table
    numbers: Array
    """Row numbers in the table, ascending."""
    shift: Array | None = None
    """Subtracted from each row, in float64."""
    scale: Array | float = 1.0
    """Divides each shifted row."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, positions: slice | Ids) -> Vectors:
        if isinstance(positions, slice):
            return self.take(positions).read()
        ascending, places = np.unique(positions, return_inverse=True)
        return self.take(ascending).read()[places]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), self.dimensions

    @property
    def dtype(self) -> np.dtype[Any]:
        name = self.table.rows.dtype.name
        return np.dtype(name if name in NARROW and self.shift is None else np.float32)

    @property
    def dimensions(self) -> int:
        return self.table.dimensions

    @property
    def labels(self) -> Labels | None:
        return None if self.table.labels is None else self.table.labels[self.numbers]

    @property
    def classes(self) -> Labels | None:
        return None if self.table.classes is None else self.labels

    @property
    def ids(self) -> Array | None:
        return None if self.table.ids is None else self.table.ids[self.numbers]

    @property
    def attributes(self) -> dict[str, Array]:
        return {name: cells[self.numbers] for name, cells in self.table.attributes.items()}

    @property
    def source_rows(self) -> Array:
        kept = self.table.in_source
        return self.numbers if kept is None else np.flatnonzero(kept)[self.numbers]

    def take(self, positions: Array | slice) -> Self:
        return replace(self, numbers=self.numbers[positions])

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Each block's positions in the rows, and its rows as stored, flattened."""
        window = max(1, BLOCK_VALUES // self.dimensions)
        start = 0
        while start < len(self):
            stop = int(np.searchsorted(self.numbers, self.numbers[start] + window))
            yield slice(start, stop), self._stored(self.numbers[start:stop])
            start = stop

    def read(self, start: int = 0, stop: int | None = None) -> Vectors:
        """A range of the chosen rows, read-only. Consecutive rows of that type are not copied."""
        part = self.take(slice(start, stop))
        if is_sparse(self.table.rows):
            return read_only(self.table.rows[part.numbers])  # type: ignore[index,no-any-return]
        require_memory(self.table.origin, (len(part), self.dimensions), self.dtype.itemsize)
        vectors: Vectors
        if self.shift is None and self.table.rows.dtype == self.dtype and is_range(part.numbers):
            vectors = np.require(self._stored(part.numbers), requirements=("C", "A")).view()
        else:
            vectors = np.empty((len(part), self.dimensions), self.dtype)
            for positions, block in part.blocks():
                vectors[positions] = self.transformed(block)
        vectors.flags.writeable = False
        return vectors

    def transformed(self, block: Array) -> Array:
        return block if self.shift is None else (block - self.shift) / self.scale

    def _stored(self, numbers: Array) -> Array:
        first = int(numbers[0])
        block = self.table.rows[first : int(numbers[-1]) + 1]
        if not is_range(numbers):
            block = block[numbers - first]
        return block.reshape(len(numbers), self.dimensions)


def is_range(ascending: Array) -> bool:
    return bool(len(ascending) and ascending[-1] - ascending[0] + 1 == len(ascending))


def all_rows(table: Table) -> LazyRows:
    return LazyRows(table, np.arange(len(table)))
