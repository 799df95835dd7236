""".npy and .npz, never unpickled."""

import tokenize
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.lib import format as npy

from annbench.datasets.named_arrays import contents_of_arrays, only_array
from annbench.datasets.readers.sparse_files import read_npz
from annbench.datasets.readers.streams import unpack
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, MappedRows, Rows, require_bytes
from annbench.datasets.table import NUMBER_KINDS, Contents, Table
from annbench.datasets.tables.columns import Column
from annbench.datasets.tables.contents import contents_of_sheet
from annbench.datasets.tables.sheet import Sheet
from annbench.errors import InputError


@dataclass(frozen=True)
class _Pickled:
    """An archive's array of Python objects. It can be left out, but not read."""

    origin: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice) -> Array:
        raise _pickle_refusal(self.origin)


def read(path: Path, request: ReadRequest) -> Contents:
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive:
            if {"format.npy", "shape.npy"} <= set(archive.namelist()):
                return read_npz(path)
        return contents_of_arrays(_archive(path, request.limit), str(path), request)
    rows = _mapped(path)
    if rows.dtype.names is None or len(rows.shape) != 1:
        return Contents(Table(str(path), rows))
    fields = {name: rows[:][name] for name in rows.dtype.names}
    columns = [
        Column(
            name, cells if cells.dtype.kind in NUMBER_KINDS else cells.astype(str).astype(object)
        )
        for name, cells in fields.items()
    ]
    return contents_of_sheet(Sheet(str(path), columns), request)


def read_array(path: Path, names: Sequence[str], rows: int | None) -> Rows:
    if path.suffix.lower() == ".npz":
        return only_array(_archive(path, None), names, path, rows)
    return _mapped(path)


def _mapped(path: Path) -> Rows:
    with path.open("rb") as stream:
        shape, fortran, dtype = _header(stream, path)
        if dtype.hasobject:
            raise _pickle_refusal(path)
        return MappedRows(path.absolute(), dtype, shape, stream.tell(), "F" if fortran else "C")


def _archive(path: Path, limit: int | None) -> dict[str, Rows]:
    arrays: dict[str, Rows] = {}
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        for member in members:
            name = member.filename.removesuffix(".npy")
            arrays[name] = _member(archive, member, path, limit if len(members) == 1 else None)
    return arrays


def _member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path, limit: int | None
) -> Rows:
    origin = f"{path}[{member.filename.removesuffix('.npy')!r}]"
    with archive.open(member) as stream:
        shape, fortran, dtype = _header(stream, origin)
        if dtype.hasobject:
            return _Pickled(origin, shape, dtype)
        require_bytes(origin, shape, dtype, member.file_size - stream.tell())
        if member.compress_type == zipfile.ZIP_STORED and shape:
            offset = _data_offset(path, member) + stream.tell()
            return MappedRows(path.absolute(), dtype, shape, offset, "F" if fortran else "C")
        source = cast(BufferedIOBase, stream)
        if fortran:
            return unpack(source, origin, shape[::-1], dtype).T
        rows = min(limit or shape[0], shape[0]) if shape else 1
        return unpack(source, origin, (rows, *shape[1:]), dtype)


def _data_offset(path: Path, member: zipfile.ZipInfo) -> int:
    """A member follows 30 bytes, its name and an extra field; the last 4 give those two lengths."""
    lengths = np.fromfile(path, "<u2", count=2, offset=member.header_offset + 26)
    return member.header_offset + 30 + int(lengths.sum())


def _header(stream: IO[bytes], origin: object) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    try:
        old = npy.read_magic(stream) == (1, 0)
        return npy.read_array_header_1_0(stream) if old else npy.read_array_header_2_0(stream)
    except (ValueError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(
            f"{origin} is truncated, or not an .npy array: it has no header"
        ) from error


def _pickle_refusal(origin: object) -> InputError:
    return InputError(
        f"{origin} holds Python objects, which are never unpickled; "
        "save an array of numbers, or of text with .astype(str)"
    )
