"""Where an index keeps its own copy of the vectors: in memory, or in a file.

Most of the peers copy the rows, and a compact index searches codes. They need the rows only to
measure distances, to save and to be built again, so for them the rows wait in a file.

A store never changes for its readers. `with_rows` gives another, which may share its storage:
it writes only to rows that are new or that no reader can find.
"""

import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from annbench._util.arrays import BLOCK_VALUES, bytes_of, in_blocks, is_sparse, read_only
from annbench.datasets.rows import Array

_GROWTH = 1.25
_FEW_ROWS = 256
"""Up to so many are read one by one, which is quicker than mapping the file."""


class InMemory:
    """Dense or sparse rows."""

    def __init__(self, rows: Any, buffer: Array | None = None, borrowed: bool = False) -> None:
        """`buffer` is a writable array that begins with the rows. `borrowed` ones are another's."""
        self._rows = rows
        self._buffer = buffer
        self.borrowed = borrowed
        self.shape: tuple[int, ...] = rows.shape
        self.dtype: np.dtype[Any] = rows.dtype
        self.nbytes = bytes_of(rows)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        return self._rows[rows]

    def taken(self, rows: Array) -> Any:
        """Of dense rows. Any row stands for -1."""
        return self._rows.take(rows, axis=0)

    def array(self) -> Any:
        return self._rows

    def readable(self, rows: int) -> Any:
        """Whatever gives so many rows the soonest."""
        return self._rows

    def with_rows(self, rows: Array, new: Any, size: int) -> InMemory:
        if is_sparse(self._rows):
            from annbench._util.sparse import stacked_rows

            order = np.arange(size)
            order[rows] = len(self) + np.arange(len(rows))
            return InMemory(read_only(stacked_rows([self._rows, new])[order]))
        buffer = self._buffer
        if buffer is None or len(buffer) < size:
            room = max(size, int(_GROWTH * len(self))) if size > len(self) else size
            buffer = np.empty((room, self.shape[1]), self.dtype)
            buffer[: len(self)] = self._rows
        buffer[rows] = new
        return InMemory(read_only(buffer[:size]), buffer)

    def only(self, rows: Array) -> InMemory:
        return InMemory(read_only(self._rows[rows]))


class _File:
    """Open for as long as any store needs it. It may have lost its name."""

    forks = 0
    """How often this process and its ancestors have forked."""

    def __init__(self, descriptor: int, writable: bool) -> None:
        self.descriptor = descriptor
        self._forks_at_opening = _File.forks if writable else None
        weakref.finalize(self, os.close, descriptor).atexit = False

    @property
    def is_ours_alone(self) -> bool:
        """After a fork, each side would overwrite the other's rows."""
        return self._forks_at_opening == _File.forks

    @staticmethod
    def count_fork() -> None:
        _File.forks += 1

    def write(self, rows: Array, offset: int) -> None:
        rest = memoryview(np.ascontiguousarray(rows).reshape(-1).view(np.uint8))
        while rest:
            written = os.pwrite(self.descriptor, rest, offset)
            rest = rest[written:]
            offset += written


os.register_at_fork(before=_File.count_fork)


class InFile:
    """Dense rows, which are mapped only while someone holds their `array`."""

    borrowed = False

    def __init__(self, file: _File, offset: int, shape: tuple[int, ...], dtype: Any) -> None:
        self._file = file
        self._offset = offset
        self.shape = shape
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self._row_bytes = shape[1] * self.dtype.itemsize
        self.nbytes = shape[0] * self._row_bytes
        self._mapped: weakref.ref[Array] | None = None

    @classmethod
    def opened(cls, path: Path) -> InFile:
        """A .npy file, which is never written to."""
        header = np.load(path, "r")
        file = _File(os.open(path, os.O_RDONLY), writable=False)
        return cls(file, header.offset, header.shape, header.dtype)

    @classmethod
    def temporary(cls, blocks: Iterable[Array], dimensions: int, dtype: Any) -> InFile:
        """In a file that has no name, so that nothing is left when the process ends."""
        with tempfile.TemporaryFile(prefix="annbench-") as nameless:
            file = _File(os.dup(nameless.fileno()), writable=True)
        rows = 0
        for block in blocks:
            file.write(block, rows * dimensions * block.itemsize)
            rows += len(block)
        return cls(file, 0, (rows, dimensions), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Array:
        """A copy, so that the pages that it came from do not stay mapped."""
        if self._mapping() is not None or isinstance(rows, slice) or len(rows) > _FEW_ROWS:
            taken: Array = self.array()[rows]
            return taken.copy() if isinstance(rows, slice) else taken
        size = self._row_bytes
        descriptor = self._file.descriptor
        parts = [os.pread(descriptor, size, self._offset + row * size) for row in rows.tolist()]
        return np.frombuffer(bytearray().join(parts), self.dtype).reshape(len(rows), self.shape[1])

    def taken(self, rows: Array) -> Array:
        return self[np.maximum(rows, 0)]

    def array(self) -> Array:
        mapped = self._mapping()
        if mapped is None:
            if not self.nbytes:
                return np.empty(self.shape, self.dtype)
            length = self._offset + self.nbytes
            mapping = mmap.mmap(self._file.descriptor, length, prot=mmap.PROT_READ, trackfd=False)
            mapped = np.ndarray(self.shape, self.dtype, mapping, self._offset)
            self._mapped = weakref.ref(mapped)
        return mapped

    def readable(self, rows: int) -> Any:
        return self.array() if self._mapping() is not None or rows > _FEW_ROWS else self

    def with_rows(self, rows: Array, new: Array, size: int) -> InFile:
        file = self._file if self._file.is_ours_alone else in_file(self)._file
        # Each run of consecutive rows is one write.
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist()
        for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
            file.write(new[start:stop], int(rows[start]) * self._row_bytes)
        return InFile(file, 0, (size, self.shape[1]), self.dtype)

    def only(self, rows: Array) -> VectorStore:
        if not len(rows):
            return InMemory(read_only(self[rows]))
        parts = np.array_split(rows, 1 + len(rows) * self.shape[1] // BLOCK_VALUES)
        return InFile.temporary((self[part] for part in parts), self.shape[1], self.dtype)

    def _mapping(self) -> Array | None:
        return None if self._mapped is None else self._mapped()


type VectorStore = InMemory | InFile


def in_file(store: VectorStore) -> InFile:
    return InFile.temporary(in_blocks(store), math.prod(store.shape[1:]), store.dtype)
