"""One reader per format, chosen by suffix and imported only when it is used."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

from annbench.datasets.labels import as_label_list
from annbench.datasets.named_arrays import TEST_LABELS, TRAIN_LABELS, TRUTH
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, Rows
from annbench.datasets.table import Contents
from annbench.errors import InputError

# Each module has `read(path, request) -> Contents`, and `read_array(path, names, rows) -> Rows`
# for a file of labels or truth, where `names` are what such an array is called and `rows` is how
# many rows it should have, if that is known.
SUFFIXES = {
    "hdf5": (".hdf5", ".h5", ".hdf", ".he5"),
    "numpy_files": (".npy", ".npz"),
    "delimited": (".csv", ".tsv", ".tab", ".txt", ".data"),
    "parquet": (".parquet", ".pq"),
    "vecs": (".fvecs", ".bvecs", ".ivecs"),
    "big_ann": (".fbin", ".u8bin", ".i8bin", ".ibin", ".f16bin"),
}
UNPICKLED = "pickles can run code and are never opened; save the vectors with numpy.save"
ADVICE = {
    ".pkl": UNPICKLED,
    ".pickle": UNPICKLED,
    ".joblib": UNPICKLED,
    ".pt": UNPICKLED,
    ".xlsx": "save the sheet as CSV",
    ".xls": "save the sheet as CSV",
    ".ods": "save the sheet as CSV",
    ".gz": "unpack it first",
    ".zip": "unpack it first",
    ".bin": "its suffix must tell the type of its values: name it .fbin, .u8bin or .i8bin",
}


def read(path: Path, request: ReadRequest) -> Contents:
    with _reader(path) as reader:
        contents: Contents = reader.read(path, request)
        return contents


def read_labels(path: Path, rows: int) -> Array:
    with _reader(path) as reader:
        return as_label_list(reader.read_array(path, TRAIN_LABELS + TEST_LABELS, rows)[:], path)


def read_truth(path: Path) -> Rows:
    # big-ann and DiskANN give their truth files these suffixes, or none.
    big_ann = path.suffix.lower() in ("", ".bin", ".gt", ".gt100")
    with _reader(path, "big_ann" if big_ann else None) as reader:
        truth: Rows = reader.read_array(path, TRUTH, None)
        return truth


@contextmanager
def _reader(path: Path, module: str | None = None) -> Iterator[ModuleType]:
    """The path's reader. What its library raises about a bad file becomes an `InputError`."""
    try:
        if path.stat().st_size == 0 and not path.is_dir():
            raise InputError(f"{path} is empty")
        yield import_module(f"{__name__}.{module or _format(path)}")
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, ValueError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"it is truncated or damaged ({error})"
        raise InputError(f"cannot read {path}: {' '.join(cause.split())}") from error


def _format(path: Path) -> str:
    suffix = path.suffix.lower()
    for module, suffixes in SUFFIXES.items():
        if suffix in suffixes and not path.is_dir():
            return module
    if path.is_dir() or "idx" in path.name.lower():
        return "idx"
    known = ", ".join(suffixes[0] for suffixes in SUFFIXES.values())
    advice = ADVICE.get(suffix, f"the formats are {known}, their relatives, and IDX folders")
    raise InputError(f"cannot read {path}: {advice}")
