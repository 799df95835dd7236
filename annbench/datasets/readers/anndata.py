"""AnnData's .h5ad: the matrix `X` or an entry of `obsm`, with columns of `obs`.

Until 0.7, `obs` and `obsm` were each one compound array. Since then they are groups.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from annbench.datasets.named_arrays import contents_of_arrays
from annbench.datasets.readers.hdf5 import arrays_of
from annbench.datasets.readers.hdf5_rows import is_open_here, open_hdf5
from annbench.datasets.readers.sparse_files import sparse_unless_full
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, Rows
from annbench.datasets.table import Contents
from annbench.errors import InputError, unknown


def read(path: Path, request: ReadRequest) -> Contents:
    options = request.options
    mappable = not is_open_here(path)
    with open_hdf5(path) as file:
        arrays = _matrices(path, file, arrays_of(path, file, mappable), options.vectors)
        names = _names_in_obs(file)
        filtered = {name for name, _, _ in options.conditions}
        wanted = {options.label, options.id, *filtered}
        columns = {name: _obs_column(file, name) for name in names if name in wanted}
        genes = _genes(file) if options.vectors in (None, "X") else None
    for name in filter(None, (options.label, options.id)):
        if name not in columns and not request.like:
            raise InputError(f"{path}: in obs, {unknown('column', name, names)}")
    like = request.like
    if like and like.feature_names and genes and genes != like.feature_names:
        raise InputError(
            f"{path} has other variables than {like.origin}, or in another order; "
            "select the same ones, as in queries[:, rows.var_names]"
        )
    matrices_alone = replace(request, options=replace(options, label=None, id=None))
    contents = contents_of_arrays(arrays, str(path), matrices_alone)
    table = replace(
        contents.train,
        labels=columns.get(options.label or ""),
        label_column=options.label,
        ids=columns.get(options.id or ""),
        attributes={name: cells for name, cells in columns.items() if name in filtered},
        feature_names=genes,
    )
    return replace(contents, train=table)


def _genes(file: Any) -> list[str] | None:
    var = file.get("var")
    if isinstance(var, h5py.Group) and var.attrs.get("_index", "_index") in var:
        return list(_cells(var[var.attrs.get("_index", "_index")]))
    return None


def _matrices(
    path: Path, file: Any, stored: Mapping[str, Rows], wanted: str | None
) -> dict[str, Rows]:
    """`X` and the entries of `obsm`. A sparse one is read only if it is wanted."""
    matrices = {
        name.removeprefix("obsm/"): rows
        for name, rows in stored.items()
        if name == "X" or name.startswith("obsm/")
    }
    if isinstance(file.get("obsm"), h5py.Dataset):
        matrices |= {name: file["obsm"][name] for name in file["obsm"].dtype.names or ()}
    group = "X" if wanted in (None, "X") else f"obsm/{wanted}"
    if f"{group}/indptr" in stored:
        about = file[group].attrs
        layout = str(about.get("encoding-type", about.get("h5sparse_format")))
        kind = sparse.csc_array if "csc" in layout else sparse.csr_array
        parts = tuple(stored[f"{group}/{part}"][:] for part in ("data", "indices", "indptr"))
        shape = tuple(about.get("shape", about.get("h5sparse_shape")))
        matrices[wanted or "X"] = sparse_unless_full(kind(parts, shape=shape), path)
    return matrices


def _names_in_obs(file: Any) -> list[str]:
    obs = file.get("obs", ())
    if isinstance(obs, h5py.Dataset):
        return list(obs.dtype.names or ())
    # A name with a slash is stored as a group within a group, and listed only in the attribute.
    in_order = getattr(obs, "attrs", {}).get("column-order", ())
    names = dict.fromkeys([*map(str, in_order), *obs])
    return [name for name in names if name != "__categories" and name in obs]


def _obs_column(file: Any, name: str) -> Array:
    column = file["obs"][name]
    if isinstance(column, h5py.Group) and "codes" in column:
        return _categorical(column["codes"], column["categories"])
    for older_place in (f"obs/__categories/{name}", f"uns/{name}_categories"):
        if older_place in file:
            return _categorical(column, file[older_place])
    return _cells(column)


def _categorical(codes: Any, categories: Any) -> Array:
    """A code of -1 is a missing value."""
    values = np.array([*_cells(categories).tolist(), None], object)
    return np.asarray(values[codes[()]])


def _cells(stored: Any) -> Array:
    """From an array, or from a nullable one, which is a group of `values` and their `mask`."""
    if isinstance(stored, h5py.Group):
        cells = _cells(stored["values"]).astype(object)
        cells[stored["mask"][()].astype(bool)] = None
        return cells
    cells = np.atleast_1d(stored[()])
    if cells.dtype.kind not in "SO":
        return np.asarray(cells)
    return np.array(
        [c.decode(errors="replace") if isinstance(c, bytes) else c for c in cells], object
    )
