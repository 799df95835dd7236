"""Formats that one call of a library reads: safetensors, svmlight and MATLAB."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from annbench.datasets.named_arrays import contents_of_arrays
from annbench.datasets.readers.hdf5_rows import open_hdf5
from annbench.datasets.readers.sparse_files import sparse_unless_full
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, Rows
from annbench.datasets.table import NUMBER_KINDS, Contents, Table
from annbench.errors import InputError

_TENSOR_TYPES = {
    "BOOL": "bool",
    "BF16": "float32",  # it is widened as it is read
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class _Tensor:
    """Read only if it is chosen, since a model's file has hundreds."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    kind: str
    """The file's own name for its type."""

    def __getitem__(self, rows: slice) -> Array:
        from safetensors import safe_open

        if self.kind not in _TENSOR_TYPES:
            raise InputError(
                f"{self.path}[{self.name!r}] is of type {self.kind}, which is not read; "
                "choose another with --vectors, or save it as float16 or float32"
            )
        start, stop, _ = rows.indices(self.shape[0])
        if start >= stop:
            return np.empty((0, *self.shape[1:]), self.dtype)
        with safe_open(self.path, "numpy") as file:
            return np.asarray(file.get_slice(self.name)[start:stop], self.dtype)


def read_safetensors(path: Path, request: ReadRequest) -> Contents:
    import ml_dtypes  # noqa: F401 - it teaches NumPy bfloat16
    from safetensors import SafetensorError, safe_open

    tensors: dict[str, Rows] = {}
    try:
        with safe_open(path, "numpy") as file:
            for name in file.offset_keys():
                stored = file.get_slice(name)
                shape = tuple(stored.get_shape())
                if shape and all(shape):
                    kind = stored.get_dtype()
                    dtype = np.dtype(_TENSOR_TYPES.get(kind, np.float32))
                    tensors[name] = _Tensor(path.absolute(), name, shape, dtype, kind)
    except SafetensorError as error:
        raise ValueError(error) from error
    return contents_of_arrays(tensors, str(path), request)


def read_svmlight(path: Path, request: ReadRequest) -> Contents:
    from sklearn.datasets import load_svmlight_file

    try:
        matrix, labels = load_svmlight_file(str(path), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{path}: each line needs one label and then ascending pairs such as 3:0.5 ({error})"
        ) from error
    first = int(0 not in matrix.indices)  # most files count their features from 1
    rows = sparse_unless_full(matrix[:, first:], path)
    return Contents(Table(str(path), rows, labels, feature_numbers=range(first, matrix.shape[1])))


def read_mat(path: Path, request: ReadRequest) -> dict[str, Array]:
    import h5py
    from scipy import io, sparse

    if h5py.is_hdf5(path):  # version 7.3, which stores columns first
        with open_hdf5(path) as file:
            found = {n: a[()].T for n, a in file.items() if isinstance(a, h5py.Dataset) and a.shape}
    else:
        try:
            found = io.loadmat(path)
        except (io.matlab.MatReadError, TypeError, IndexError) as error:
            raise ValueError(error) from error
    arrays = {n: sparse_unless_full(a, path) if sparse.issparse(a) else a for n, a in found.items()}
    numeric = {
        n: a
        for n, a in arrays.items()
        if getattr(a, "dtype", np.dtype(object)).kind in NUMBER_KINDS
    }
    return {
        n: a.ravel() if 1 in a.shape and not sparse.issparse(a) else a
        for n, a in numeric.items()
        if all(a.shape)
    }
