"""Choosing a file's reader by its suffix, and turning its library's errors into messages."""

import csv
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from annbench._util.signatures import signature_of
from annbench._util.terminal import printable
from annbench.datasets.in_memory import as_array, contents_of
from annbench.datasets.labels import as_label_list
from annbench.datasets.named_arrays import TEST_LABELS, TRAIN_LABELS, TRUTH, only_array
from annbench.datasets.readers import big_ann, idx
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, Rows
from annbench.datasets.table import Contents
from annbench.datasets.tables.columns import columns_of_frame
from annbench.datasets.tables.contents import lone_column
from annbench.datasets.tables.sheet import Sheet
from annbench.errors import InputError
from annbench.plugin.reader import Reader

UNPICKLED = "pickles can run code and are never opened; save the vectors with numpy.save"
ADVICE = {
    **dict.fromkeys((".pkl", ".pickle", ".joblib", ".pt", ".pth"), UNPICKLED),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "save the sheet as CSV"),
    **dict.fromkeys((".gz", ".bz2", ".xz", ".zst", ".zip", ".tar"), "unpack it first"),
    ".ply": "PLY point clouds are not read; save it as .xyz",
}


def read(path: Path, request: ReadRequest) -> Contents:
    with _naming_faults(path):
        found = _call(_reader_of(path, request), path, request)
        return found if isinstance(found, Contents) else contents_of(found, str(path), request)[1]


def read_labels(path: Path, rows: int, request: ReadRequest) -> Array:
    return as_label_list(_read_array(path, TRAIN_LABELS + TEST_LABELS, rows, request)[:], path)


def read_truth(path: Path, request: ReadRequest) -> Rows:
    # big-ann and DiskANN give their truth files these suffixes, or none.
    if path.suffix.lower() in ("", ".bin", ".gt", ".gt100"):
        with _naming_faults(path):
            return big_ann.read_array(path)
    return _read_array(path, TRUTH, None, request)


def format_of(path: Path, request: ReadRequest) -> tuple[str, Reader] | None:
    """The longest suffix of the name that has a reader."""
    name = re.sub(big_ann.CROPPED, "", path.name.lower())
    fitting = [(s, r) for r in request.readers for s in r.suffixes if name.endswith(s.lower())]
    return max(fitting, key=lambda pair: len(pair[0]), default=None)


def _read_array(path: Path, names: Sequence[str], rows: int | None, request: ReadRequest) -> Rows:
    with _naming_faults(path):
        reader = _reader_of(path, request)
        if reader.read_array:
            array: Rows = reader.read_array(path, names, rows)
            return array
        found = _call(reader, path, ReadRequest(readers=request.readers))
        if isinstance(found, Contents):
            return found.train.rows
        if hasattr(found, "columns"):
            return lone_column(Sheet(str(path), columns_of_frame(found)), names)
        arrays = found if isinstance(found, Mapping) else {"": found}
        return only_array({n: as_array(a, str(path)) for n, a in arrays.items()}, names, path, rows)


def _call(reader: Reader, path: Path, request: ReadRequest) -> Any:
    wants_request = "request" in signature_of(reader.read).parameters
    return reader.read(path, request=request) if wants_request else reader.read(path)


def _reader_of(path: Path, request: ReadRequest) -> Reader:
    if not path.is_dir() and (found := format_of(path, request)):
        return found[1]
    if path.is_dir() or "idx" in path.name.lower():
        return Reader((), idx.read, idx.read_array)
    known = ", ".join(reader.suffixes[0] for reader in request.readers if reader.suffixes)
    advice = ADVICE.get(path.suffix.lower(), f"the formats are {known}, their relatives, and IDX")
    raise InputError(f"cannot read {path}: {advice}")


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        if path.stat().st_size == 0 and not path.is_dir():
            raise InputError(f"{path} is empty")
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not text in a known encoding; save it as UTF-8") from error
    except NotImplementedError as error:
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())}") from error
    except (OSError, ValueError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"it is truncated or damaged ({error})"
        raise InputError(f"cannot read {path}: {printable(' '.join(cause.split()))}") from error
