"""HDF5 arrays that cannot be mapped, because they are chunked or compressed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from annbench.datasets.rows import Array, require_memory
from annbench.errors import InputError


@dataclass(frozen=True, eq=False)
class ChunkedRows:
    path: Path
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    held: Array | None = None

    def holding(self, count: int) -> Self:
        """The same, with the first rows unpacked once instead of in every pass over them."""
        return replace(self, held=self[:count])

    def __getitem__(self, rows: slice) -> Array:
        import h5py

        start, stop, _ = rows.indices(self.shape[0])
        if self.held is not None and stop <= len(self.held):
            return self.held[start:stop]
        require_memory(self.path, (stop - start, *self.shape[1:]), self.dtype.itemsize)
        try:
            with h5py.File(self.path, locking=False) as file:
                return np.asarray(file[self.name][start:stop])
        except OSError as error:
            raise InputError(f"cannot read {self.path}[{self.name!r}]: {error}") from error
