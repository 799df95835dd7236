"""Formats that one call of a library reads: safetensors, svmlight, ARFF, MATLAB and AnnData."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from annbench.datasets.named_arrays import contents_of_arrays
from annbench.datasets.readers.hdf5_rows import is_open_here, open_hdf5
from annbench.datasets.readers.sparse_files import sparse_unless_full
from annbench.datasets.readers.text import encoding_of, open_text
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, Rows
from annbench.datasets.table import NUMBER_KINDS, Contents, Table
from annbench.errors import InputError


@dataclass(frozen=True)
class _Tensor:
    """Read only if it is chosen, since a model's file has hundreds."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice) -> Array:
        from safetensors import safe_open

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
                if (shape := tuple(file.get_slice(name).get_shape())) and all(shape):
                    dtype = file.get_slice(name)[:1].dtype
                    dtype = dtype if dtype.kind in NUMBER_KINDS else np.dtype(np.float32)
                    tensors[name] = _Tensor(path.absolute(), name, shape, dtype)
    except (SafetensorError, TypeError, AttributeError) as error:  # the last two: 8-bit floats
        raise ValueError(error) from error
    return contents_of_arrays(tensors, str(path), request)


def read_svmlight(path: Path, request: ReadRequest) -> Contents:
    """Queries get the training rows' features, though they may lack the first or the last."""
    from sklearn.datasets import load_svmlight_file

    matrix, labels = load_svmlight_file(str(path), zero_based=True)
    first, like = int(0 not in matrix.indices), request.like
    if like and like.columns and like.columns[0] in ("0", "1"):
        first = min(first, int(like.columns[0]))
        matrix.resize(len(labels), max(matrix.shape[1], first + like.dimensions))
    names = [str(feature) for feature in range(first, matrix.shape[1])]
    return Contents(Table(str(path), sparse_unless_full(matrix[:, first:], path), labels, names))


def read_arff(path: Path, request: ReadRequest) -> Any:
    import pandas as pd
    from scipy.io import arff

    with open_text(path, encoding_of(path)) as stream:
        try:
            frame = pd.DataFrame(arff.loadarff(stream)[0])
        except (StopIteration, IndexError) as error:
            raise ValueError("it lacks a part, or its rows are sparse") from error
    for name in frame.select_dtypes(object):
        frame[name] = [None if cell == b"?" else cell.decode() for cell in frame[name]]
    return frame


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


def read_h5ad(path: Path, request: ReadRequest) -> Contents:
    """`X`, or with --vectors an entry of `obsm`. --label and --id name columns of `obs`."""
    from scipy import sparse

    from annbench.datasets.readers.hdf5 import arrays_of

    options, mappable = request.options, not is_open_here(path)
    with open_hdf5(path) as file:
        stored = arrays_of(path, file, mappable)
        arrays = {
            n.removeprefix("obsm/"): a
            for n, a in stored.items()
            if n.startswith("obsm/") or n == "X"
        }
        if options.vectors in (None, "X") and "X/data" in stored:
            kind = (
                sparse.csc_array
                if "csc" in file["X"].attrs.get("encoding-type", "")
                else sparse.csr_array
            )
            parts = tuple(stored[f"X/{part}"][:] for part in ("data", "indices", "indptr"))
            arrays["X"] = sparse_unless_full(
                kind(parts, shape=tuple(file["X"].attrs["shape"])), path
            )
        for name in filter(None, (options.label, options.id)):
            if f"obs/{name}/codes" in stored:  # a code of -1 is a missing value
                categories = np.array([*stored[f"obs/{name}/categories"][:], None], object)
                arrays[name] = categories[stored[f"obs/{name}/codes"][:]]
            elif f"obs/{name}" in stored:
                arrays[name] = stored[f"obs/{name}"]
            elif not request.like:
                columns = ", ".join(map(repr, file.get("obs", ())))
                raise InputError(f"{path} has no column {name!r} in obs, but {columns}")
    return contents_of_arrays(arrays, str(path), request)
