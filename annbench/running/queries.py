"""Queries with their filter, as the clocks take them apart and ask them again; and the answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import is_sparse, read_only
from annbench.index.filters import Where
from annbench.scoring.answers import checked_ids


@dataclass(frozen=True, eq=False)
class Queries:
    vectors: Any
    filter: Where | None = None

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


class RowNumbers:
    """Turns an index's answers into checked numbers of the training rows."""

    def __init__(self, rows: int, ids: NDArray[Any] | None = None) -> None:
        """`ids` are the rows' own, if the index answers with those."""
        self._rows = rows
        self._number_of: dict[Any, int] | None = None
        if ids is not None:
            self._number_of = {own: number for number, own in enumerate(ids.tolist())}
            self._number_of |= {None: -1, -1: -1}

    def of(self, found: Any, queries: int, k: int) -> NDArray[np.int32]:
        if self._number_of is not None:
            ids = np.asarray(found)
            numbers = map(self._number_of.__getitem__, ids.ravel().tolist())
            found = np.fromiter(numbers, np.int32, ids.size).reshape(ids.shape)
        return checked_ids(found, queries, k, self._rows)
