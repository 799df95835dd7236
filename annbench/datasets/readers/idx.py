"""IDX, the format of MNIST: a folder of images and labels, or one file; gzipped or not."""

import gzip
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from annbench.datasets.named_arrays import contents_of_arrays
from annbench.datasets.readers.streams import unpack
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import MappedRows, Rows, require_bytes
from annbench.datasets.table import Contents, Table
from annbench.errors import InputError

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
PATTERNS = {
    "train": "train.images.idx",
    "train_labels": "train.labels.idx",
    "test": "(t10k|test).images.idx",
    "test_labels": "(t10k|test).labels.idx",
}
GZIP_BEST_RATIO = 1032


def read(path: Path, request: ReadRequest) -> Contents:
    if not path.is_dir():
        return Contents(Table(str(path), read_array(path)))
    files = sorted(file for file in path.iterdir() if file.is_file())
    arrays = {}
    for role, pattern in PATTERNS.items():
        found = [file for file in files if re.search(pattern, file.name.lower())]
        if len({file.name.removesuffix(".gz") for file in found}) > 1:
            raise InputError(f"{path} holds two IDX sets: {found[0].name} and {found[-1].name}")
        if found:
            arrays[role] = read_array(found[0])
    if "train" not in arrays:
        raise InputError(
            f"{path} lacks the IDX file train-images-idx3-ubyte; pass the path of one data file"
        )
    return contents_of_arrays(arrays, str(path), request)


def read_array(path: Path, names: Sequence[str] = (), rows: int | None = None) -> Rows:
    packed = path.suffix.lower() == ".gz"
    with gzip.open(path) if packed else path.open("rb") as stream:
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in TYPES or not magic[3]:
            raise InputError(f"{path} is not an IDX file")
        dtype = np.dtype(TYPES[magic[2]])
        shape = tuple(np.frombuffer(stream.read(4 * magic[3]), ">u4", magic[3]).tolist())
        if not packed:
            return MappedRows(path.absolute(), dtype, shape, stream.tell())
        require_bytes(path, shape, dtype, path.stat().st_size * GZIP_BEST_RATIO)
        try:
            array = unpack(stream, path, shape, dtype)
            stream.read(1)  # reaching the end makes gzip verify its checksum
        except EOFError as error:
            raise InputError(f"{path} is truncated") from error
        return array
