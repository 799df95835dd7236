"""HDF5 arrays that cannot be mapped, because they are chunked or compressed."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from annbench.datasets.rows import Array, require_memory
from annbench.errors import InputError


def open_hdf5(path: Path) -> Any:
    import h5py

    try:
        return h5py.File(path, locking=False)
    except OSError:
        if not is_open_here(path):
            raise
    return h5py.File(path)


def is_open_here(path: Path) -> bool:
    """If so, HDF5 wants the same locking again, and may not have written everything yet."""
    from h5py import h5f

    names = (Path(os.fsdecode(file.name)) for file in h5f.get_obj_ids(types=h5f.OBJ_FILE))
    return any(name.exists() and name.samefile(path) for name in names)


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
        start, stop, _ = rows.indices(self.shape[0])
        if self.held is not None and stop <= len(self.held):
            return self.held[start:stop]
        require_memory(self.path, (stop - start, *self.shape[1:]), self.dtype.itemsize)
        try:
            with open_hdf5(self.path) as file:
                return np.asarray(file[self.name][start:stop])
        except OSError as error:
            raise InputError(f"cannot read {self.path}[{self.name!r}]: {error}") from error
