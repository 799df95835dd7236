"""A saved index: a folder with `index.json`, and one subfolder of the files that it names.

A save writes a new subfolder, and then replaces `index.json`. The rows and parameters are always
there, so that an index whose own files suit another CPU or version can be built again.
"""

import json
import mmap
import os
import re
import shutil
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from filelock import FileLock

from annbench._util.arrays import is_sparse, read_only
from annbench._util.atomic import LOCK, PARTIAL, write_atomically
from annbench._util.machine import usable_cores
from annbench._util.threads import each
from annbench.errors import InputError
from annbench.plugin.attributes import Attribute, Attributes, Postings
from annbench.plugin.protocol import Algorithm, TrainingSet, implements
from annbench.serving.collection import Collection
from annbench.serving.released import params_of_0_2_0

FORMAT, FORMAT_VERSION = "annbench index", 1
MANIFEST, OWN = "index.json", "algorithm"
_GENERATION = re.compile(r"files-[0-9a-f]{12}")
_PIECE = 2**26
"""Bytes under one checksum, so that threads can share a large file."""


def save_collection(
    path: Path, collection: Collection, extra: Mapping[str, Any], centre: Any
) -> None:
    try:
        _require_ours(path)
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / LOCK):
            folder = path / f"files-{uuid.uuid4().hex[:12]}"
            try:
                record = _write_files(folder, collection, centre) | dict(extra)
                content = json.dumps(record, sort_keys=True, default=_plain)
                head = {
                    "format": FORMAT,
                    "version": FORMAT_VERSION,
                    "checksum": _digest(content.encode()),
                }
                write_atomically(
                    path / MANIFEST, json.dumps(head | {"index": json.loads(content)}, indent=1)
                )
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            for other in path.iterdir():
                if _GENERATION.fullmatch(other.name) and other != folder:
                    shutil.rmtree(other, ignore_errors=True)
    except OSError as error:
        raise InputError(f"cannot save to {path}: {error.strerror or error}") from error


class Saved(NamedTuple):
    collection: Collection
    record: dict[str, Any]
    """The manifest's."""
    centre: Any


Finder = Callable[[str, str | None], type[Algorithm]]
"""Gives the class of an algorithm, from its name and the class's own as they were saved."""


def load_collection(path: Path, find: Finder, threads: int | None) -> Saved:
    """Nothing is used before every checksum agrees."""
    head = _head(path)
    while True:
        try:
            saved = _opened(path, _verified(path, head), find, threads)
        except Exception:
            # A save meanwhile deletes the files of the old index, once those of the new are whole.
            tried = head
            head = _head(path)
            if head == tried:
                raise
        else:
            saved.collection.settle()
            return saved


def _opened(path: Path, record: dict[str, Any], find: Finder, threads: int | None) -> Saved:
    """With every file mapped or read, so that none is needed any more."""
    folder = path / record["folder"]
    kind = find(record["algorithm"], record.get("class"))

    def part(name: str) -> Any:
        if f"{name}.json" in record["files"]:
            return np.array(json.loads((folder / f"{name}.json").read_bytes()), object)
        return (
            np.asarray(np.load(folder / f"{name}.npy", "r"))
            if f"{name}.npy" in record["files"]
            else None
        )

    if (vectors := part("vectors")) is None:
        from annbench._util.sparse import SparseRows

        vectors = SparseRows(tuple(map(part, _SPARSE)), shape=tuple(record["shape"]))
    columns = {
        name: Attribute(part(f"values-{at}"), part(f"codes-{at}"), part(f"starts-{at}"), tags)
        for at, (name, tags) in enumerate(record["attributes"])
    }
    attributes = Attributes(columns, part("live")) if columns else None
    if attributes:
        files = (folder / f"postings-{name}.npy" for name in Postings._fields)
        attributes.postings = Postings(*(np.asarray(np.load(file, "c")) for file in files))
    train = TrainingSet(
        read_only(vectors),
        part("labels"),
        record["metric"],
        record["seed"],
        threads or record["threads"],
        attributes,
        part("targets"),
        part("live"),
    )
    params = record["build_params"]
    if "release" not in record:
        params = params_of_0_2_0(kind.name, params)
    collection = Collection(kind, train, params, part("ids"))
    if any(name.startswith(f"{OWN}/") for name in record["files"]):
        collection.algorithm = kind.load(folder / OWN, train)
    collection.stale = collection.algorithm is None
    return Saved(collection, record, part("centre"))


_SPARSE = "data", "indices", "indptr"


def _write_files(folder: Path, collection: Collection, centre: Any) -> dict[str, Any]:
    train, attributes = collection.train, collection.train.attributes
    arrays = {"labels": train.labels, "targets": train.targets, "live": train.live}
    arrays |= {"ids": collection.keys, "centre": centre}
    arrays |= (
        {n: getattr(train.vectors, n) for n in _SPARSE}
        if is_sparse(train.vectors)
        else {"vectors": train.vectors}
    )
    for at, column in enumerate((attributes or {}).values()):
        arrays |= {f"{name}-{at}": getattr(column, name) for name in ("values", "codes", "starts")}
    if attributes:
        arrays |= {f"postings-{name}": part for name, part in attributes.postings._asdict().items()}
    (folder / OWN).mkdir(parents=True)
    for name, array in arrays.items():
        if array is not None and array.dtype == object:
            (folder / f"{name}.json").write_text(json.dumps(array.tolist()))
        elif array is not None:
            np.save(folder / f"{name}.npy", array, allow_pickle=False)
    if collection.algorithm and implements(collection.kind, "save"):
        collection.algorithm.save(folder / OWN, train)
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    for file in files:
        with file.open("rb") as written:
            os.fsync(written.fileno())
    return {
        "release": version("annbench"),
        "algorithm": collection.kind.name,
        "class": class_name(collection.kind),
        "build_params": dict(collection.params),
        **{name: getattr(train, name) for name in ("metric", "seed", "threads")},
        "shape": train.vectors.shape,
        "attributes": [[name, column.tags] for name, column in (attributes or {}).items()],
        "folder": folder.name,
        "files": dict(
            zip((f.relative_to(folder).as_posix() for f in files), _checksums(files), strict=True)
        ),
    }


def class_name(kind: type[Algorithm]) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _require_ours(path: Path) -> None:
    if path.is_file() or (path / MANIFEST).exists():
        try:
            _head(path)
        except InputError:
            raise InputError(
                f"{path} is not a saved index, so it is left as it is; choose another path"
            ) from None
    elif not all(
        e.name == LOCK or e.match(PARTIAL) or _GENERATION.fullmatch(e.name) for e in path.glob("*")
    ):
        raise InputError(f"{path} holds other files; choose another path")


def _head(path: Path) -> dict[str, Any]:
    try:
        head: dict[str, Any] = json.loads((path / MANIFEST).read_bytes())
        if head["format"] == FORMAT and head["version"] >= 1:
            return head
    except OSError, ValueError, LookupError, TypeError, RecursionError:
        pass
    problem = (
        f"its {MANIFEST} is missing, damaged or not ours" if path.exists() else "it does not exist"
    )
    raise InputError(f"{path} is not a saved index: {problem}")


def _verified(path: Path, head: dict[str, Any]) -> dict[str, Any]:
    if head["version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format version {head['version']}; a newer annbench reads it")
    record: dict[str, Any] = head.get("index", {})
    if _digest(json.dumps(record, sort_keys=True).encode()) != head.get("checksum"):
        raise InputError(f"{path} is damaged: {MANIFEST} does not match its checksum")
    files = [path / record["folder"] / name for name in record["files"]]
    try:
        found = _checksums(files)
    except OSError as error:
        raise InputError(f"{path} is damaged: {error.filename}: {error.strerror}") from error
    for file, own, stored in zip(files, found, record["files"].values(), strict=True):
        if own != stored:
            raise InputError(f"{path} is damaged: {file.name} does not match its checksum")
    return record


class _Piece(NamedTuple):
    file: Path
    start: int
    length: int

    def digest(self) -> str:
        with (
            self.file.open("rb") as stream,
            mmap.mmap(
                stream.fileno(), self.length, access=mmap.ACCESS_READ, offset=self.start
            ) as content,
        ):
            return _digest(content)


def _checksums(files: list[Path]) -> list[str]:
    """A file's checksum is that of its pieces' checksums."""
    pieces = []
    for file in files:
        size = file.stat().st_size
        pieces += [_Piece(file, at, min(_PIECE, size - at)) for at in range(0, size, _PIECE)]
    digests: dict[Path, str] = defaultdict(str)
    for piece, digest in zip(pieces, each(_Piece.digest, pieces, usable_cores()), strict=True):
        digests[piece.file] += digest
    return [_digest(digests[file].encode()) for file in files]


def _digest(content: Any) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"{value!r} cannot be saved: parameters and column names must be plain values")
