"""Names for the arrays that cross the plugin protocol."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

type Vectors = NDArray[np.float32]
"""(rows, dimensions), C order, finite. An algorithm may declare that it takes other types too."""

type Ids = NDArray[np.integer[Any]]
"""(queries, k) row numbers of the training vectors, nearest first, -1 for none."""

type Labels = NDArray[np.integer[Any]]
"""(rows,) class numbers, counted from 0."""

BLOCK_VALUES = 2**20


class Readable(Protocol):
    """An array, or rows that stay in their file until a range or a list of them is asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice | Ids, /) -> NDArray[Any]: ...


def in_blocks(rows: Readable, start: int = 0, stop: int | None = None) -> Iterator[NDArray[Any]]:
    """A range of the rows, a few megabytes at a time."""
    stop = len(rows) if stop is None else stop
    step = max(1, BLOCK_VALUES // math.prod(rows.shape[1:]))
    for first in range(start, stop, step):
        yield rows[first : min(first + step, stop)]


def fingerprints(rows: NDArray[Any]) -> NDArray[np.uint64]:
    """64 bits for each row, equal for equal rows."""
    octets = np.add(rows, 0, order="C").view(np.uint8)  # adding 0 turns -0.0 into 0.0
    words = np.pad(octets, ((0, 0), (0, 4 - spare))) if (spare := octets.shape[1] % 4) else octets
    words = words.view(np.uint32)
    odd = np.random.default_rng(0).integers(2**63, size=words.shape[1], dtype=np.uint64) * 2 + 1
    return np.asarray(words @ odd)


def is_sparse(rows: object) -> bool:
    return hasattr(rows, "tocsr")


def read_only(array: Any) -> Any:
    for part in (array.data, array.indices, array.indptr) if is_sparse(array) else (array,):
        part.flags.writeable = False
    return array


def bytes_of(rows: Any) -> int:
    parts = (rows.data, rows.indices, rows.indptr) if is_sparse(rows) else (rows,)
    return sum(part.nbytes for part in parts)


class Unpacked:
    """Rows of packed bits, read as zeros and ones."""

    dtype = np.dtype(np.float32)

    def __init__(self, packed: NDArray[Any]) -> None:
        self.packed, self.shape = packed, (len(packed), 8 * packed.shape[1])

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, rows: Any) -> Vectors:
        return np.unpackbits(self.packed[rows], axis=-1).astype(np.float32)


def widened(rows: Any) -> Any:
    """As read-only float32."""
    return rows if rows.dtype == np.float32 else read_only(rows.astype(np.float32))
