"""HDF5, as ann-benchmarks, VIBE and FLANN write it, or with a lone array."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from annbench.datasets.named_arrays import DISTANCES, contents_of_arrays, find, only_array
from annbench.datasets.readers.hdf5_rows import ChunkedRows, is_open_here, open_hdf5
from annbench.datasets.readers.sparse_files import from_parts
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import MappedRows, Rows, shape_text
from annbench.datasets.table import NUMBER_KINDS, Contents
from annbench.errors import InputError


def read(path: Path, request: ReadRequest) -> Contents:
    mappable = not is_open_here(path)
    with open_hdf5(path) as file:
        if any("pandas_type" in item.attrs for item in file.values() if item is not None):
            raise InputError(f"{path} is a pandas store; save the frame with to_parquet instead")
        arrays = arrays_of(path, file, mappable)
        if "size_train" in arrays:
            arrays = _with_sets(arrays, int(file.attrs.get("dimension", 0)))
        contents = contents_of_arrays(arrays, str(path), request)
        metric, name = _text(file, "distance") or _text(file, "metric"), find(arrays, DISTANCES)
        if _text(file, "point_type") == "binary" or (name and _are_hamming(contents, arrays[name])):
            metric = "hamming"
        return replace(contents, metric=metric or ("jaccard" if "size_train" in file else None))


def _with_sets(arrays: dict[str, Rows], dimensions: int) -> dict[str, Rows]:
    """ann-benchmarks stores the members of all sets end to end, and the size of each."""
    members = {name: arrays[name][:] for name in ("train", "test") if f"size_{name}" in arrays}
    dimensions = max(dimensions, *(int(each.max(initial=0)) + 1 for each in members.values()))
    for name, columns in members.items():
        starts = np.concatenate([[0], arrays.pop(f"size_{name}")[:].cumsum()])
        arrays[name] = from_parts(np.ones(len(columns), np.float32), columns, starts, dimensions)
    return arrays


def read_array(path: Path, names: Sequence[str], rows: int | None) -> Rows:
    mappable = not is_open_here(path)
    with open_hdf5(path) as file:
        return only_array(arrays_of(path, file, mappable), names, path, rows)


def _are_hamming(contents: Contents, distances: Rows) -> bool:
    """Whether the first queries' stored distances count the bits in which bytes differ."""
    train, test, truth = contents.train.rows, contents.test, contents.truth
    if test is None or truth is None or not train.dtype == test.rows.dtype == np.uint8:
        return False
    if len(truth.shape) != 2 or truth.shape != distances.shape or not truth.shape[1]:
        return False
    pairs = zip(test.rows[:20], truth[:20][:, -1].astype(int), strict=False)
    bits = [np.bitwise_count(query ^ train[row : row + 1]).sum() for query, row in pairs]
    return any(bits) and np.array_equal(bits, distances[:20][:, -1])


def _text(file: Any, attribute: str) -> str | None:
    value = file.attrs.get(attribute)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if value is None else str(value)


def arrays_of(path: Path, file: Any, mappable: bool) -> dict[str, Rows]:
    names: list[str] = []
    file.visit_links(names.append)
    items = {name: file.get(name) for name in names}
    return {
        name: _rows(path, name, item, mappable)
        for name, item in items.items()
        if isinstance(item, h5py.Dataset) and item.shape
    }


def _rows(path: Path, name: str, array: Any, mappable: bool) -> Rows:
    if not _written(array):
        raise InputError(
            f"{path}[{name!r}] promises {shape_text(array.shape)} values, "
            "but not all of them were ever written to the file"
        )
    offset = array.id.get_offset() if mappable else None
    if offset is None or array.dtype.kind not in NUMBER_KINDS or array.file.filename != str(path):
        return ChunkedRows(path.absolute(), name, array.dtype, array.shape)
    return MappedRows(path.absolute(), array.dtype, array.shape, offset)


def _written(array: Any) -> bool:
    """HDF5 reads unwritten parts as zeros, which would pass for data."""
    if array.size == 0 or array.is_virtual:
        return True
    if array.chunks is None:
        return bool(array.id.get_storage_size())
    sides = zip(array.shape, array.chunks, strict=True)
    return bool(array.id.get_num_chunks() >= math.prod(-(-side // step) for side, step in sides))
