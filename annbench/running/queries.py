"""Queries with their filter, as the clocks take them apart and ask them again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from annbench._util.arrays import is_sparse, read_only
from annbench.plugin.filters import Filter


@dataclass(frozen=True, eq=False)
class Queries:
    vectors: Any
    filter: Filter | None = None

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: Any) -> Queries:
        vectors = self.vectors[rows]
        vectors = vectors if is_sparse(vectors) else np.ascontiguousarray(vectors)
        return Queries(read_only(vectors), self.filter and self.filter[rows])

    def arguments(self, k: int) -> tuple[Any, ...]:
        """Of a search."""
        return (self.vectors, k, self.filter) if self.filter else (self.vectors, k)

    def nudged(self, count: int) -> Queries:
        """The same work in other bytes: a few last places of a value differ, or one bit."""
        vectors = self.vectors.copy()
        if is_sparse(vectors):
            vectors.data -= count * np.spacing(vectors.data)
        elif vectors.dtype == np.uint8:
            vectors[:, count // 8 % vectors.shape[1]] ^= 1 << count % 8
        else:
            largest = np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)
            vectors[largest] -= count * np.spacing(vectors[largest])
        return Queries(read_only(vectors), self.filter)
