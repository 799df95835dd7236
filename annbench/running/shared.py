"""Arrays that workers map and cannot change.

They lie in one temporary file that has no name, so nothing is left when a run is killed, and a
worker gets only a descriptor that is open for reading.
"""

import math
import mmap
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Readable, in_blocks, is_sparse
from annbench.datasets import Dataset
from annbench.errors import InputError
from annbench.index.filters import Where
from annbench.index.schema import Schema
from annbench.workloads.row_ids import own_ids


@dataclass(frozen=True)
class SharedArray:
    descriptor: int
    offset: int
    shape: tuple[int, ...]
    dtype: str

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def map(self, *, preload: bool = False) -> NDArray[Any]:
        """A read-only view. Preloading keeps page faults out of what is timed or weighed next."""
        if not self.nbytes:
            return np.empty(self.shape, self.dtype)
        mapping = mmap.mmap(self.descriptor, self.nbytes, prot=mmap.PROT_READ, offset=self.offset)
        if preload:
            np.frombuffer(mapping, np.uint8)[:: mmap.PAGESIZE].sum()
        return np.frombuffer(mapping, self.dtype).reshape(self.shape)


@dataclass(frozen=True)
class SharedSparse:
    parts: tuple[SharedArray, ...]
    shape: tuple[int, ...]

    @property
    def descriptor(self) -> int:
        return self.parts[0].descriptor

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts)

    def map(self, *, preload: bool = False) -> Any:
        from annbench._util.sparse import SparseRows

        return SparseRows(tuple(part.map(preload=preload) for part in self.parts), shape=self.shape)


@dataclass(frozen=True)
class SharedFold:
    """All that a worker sees of the data: no test labels and no truth."""

    train: SharedArray | SharedSparse
    labels: SharedArray | SharedSparse | None
    test: SharedArray | SharedSparse
    ids: NDArray[Any] | None = None
    """The user's own, which the index holds and its algorithm never sees."""
    attributes: Mapping[str, Any] | None = None
    schema: Schema | None = None
    filter: Where | None = None

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.train, self.labels, self.test) if array)


class SharedFile:
    def __init__(self) -> None:
        writing, name = tempfile.mkstemp(prefix="annbench-")
        self.descriptor = os.open(name, os.O_RDONLY)
        os.unlink(name)  # noqa: PTH108
        self._file = os.fdopen(writing, "wb", buffering=0)

    def add(self, array: Any) -> SharedArray | SharedSparse:
        if not is_sparse(array):
            return self._add_array(array)
        return SharedSparse(
            tuple(map(self._add_array, (array.data, array.indices, array.indptr))), array.shape
        )

    def _add_array(self, array: Readable) -> SharedArray:
        shared = self.begin(array.shape, array.dtype)
        for block in in_blocks(array):
            self.write(block)
        return shared

    def add_fold(self, fold: Dataset) -> SharedFold:
        labels = None if fold.train_labels is None else self.add(fold.train_labels)
        shared = SharedFold(self.add(fold.train), labels, self.add(fold.test), own_ids(fold))
        if filtering := fold.filtering:
            return replace(
                shared, attributes=filtering.cells, schema=filtering.schema, filter=filtering.where
            )
        return shared

    def begin(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> SharedArray:
        """Start an array, whose rows `write` then takes block by block."""
        offset = self._file.seek(-self._file.tell() % mmap.ALLOCATIONGRANULARITY, os.SEEK_CUR)
        return SharedArray(self.descriptor, offset, shape, dtype.str)

    def write(self, block: NDArray[Any]) -> None:
        rest = np.ascontiguousarray(block).data.cast("B")
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise InputError(
                f"cannot put the data in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with more room"
            ) from error

    def close(self) -> None:
        self._file.close()
        os.close(self.descriptor)
