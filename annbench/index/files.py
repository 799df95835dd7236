"""A saved index: a folder with `index.json`, and one subfolder of the files that it names.

A save writes a new subfolder, and then replaces `index.json`.
"""

import json
import mmap
import os
import re
import shutil
import uuid
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from filelock import FileLock

from annbench._util.atomic import LOCK, PARTIAL, write_atomically
from annbench._util.machine import usable_cores
from annbench._util.threads import each
from annbench.errors import InputError
from annbench.index.snapshot import Snapshot
from annbench.index.stored import FORMAT_VERSION, StoredIndex, save_algorithm, stored_index
from annbench.index.vectors import InFile

FORMAT = "annbench index"
MANIFEST = "index.json"
OWN = "algorithm"
_GENERATION = re.compile(r"files-[0-9a-f]{12}")
_PIECE = 2**26
"""Bytes under one checksum, so that threads can share a large file."""


def save(path: Path, snapshot: Snapshot, expected: str | None) -> str:
    """Gives the name of the new subfolder. If one is `expected`, any other is not replaced."""
    try:
        require_ours(path)
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / LOCK):
            if expected and (path / MANIFEST).exists():
                _require_unchanged(path, expected)
            folder = path / f"files-{uuid.uuid4().hex[:12]}"
            try:
                _write_manifest(path, _write_files(folder, snapshot))
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            for other in path.iterdir():
                if _GENERATION.fullmatch(other.name) and other != folder:
                    shutil.rmtree(other, ignore_errors=True)
            return folder.name
    except OSError as error:
        raise InputError(f"cannot save to {path}: {error.strerror or error}") from error


class Saved(NamedTuple):
    version: int
    """Of its format."""
    stored: StoredIndex
    own_files: Path | None
    """The algorithm's folder, if it wrote anything."""
    generation: str


def load[Loaded](path: Path, restore: Callable[[Saved], Loaded]) -> Loaded:
    """Nothing is used before every checksum agrees. `restore` must open all files that it needs."""
    head = _head(path)
    while True:
        try:
            return restore(_opened(path, head["version"], _verified(path, head)))
        except Exception:
            # A save meanwhile deletes the files of the old index, once those of the new are whole.
            tried = head
            head = _head(path)
            if head == tried:
                raise


def _opened(path: Path, version: int, record: dict[str, Any]) -> Saved:
    folder = path / record["folder"]
    arrays: dict[str, Any] = {}
    own_files = None
    for name in record["files"]:
        file = folder / name
        if name.startswith(f"{OWN}/"):
            own_files = folder / OWN
        elif file.suffix == ".json":
            arrays[file.stem] = np.array(json.loads(file.read_bytes()), object)
        elif file.stem == "vectors":
            arrays[file.stem] = InFile.opened(file)
        else:
            # Kernels are compiled for postings that may be written to, though none is.
            mode: Any = "c" if file.stem.startswith("postings") else "r"
            arrays[file.stem] = np.asarray(np.load(file, mode))
    return Saved(version, StoredIndex(record, arrays), own_files, record["folder"])


def _write_files(folder: Path, snapshot: Snapshot) -> dict[str, Any]:
    record, arrays = stored_index(snapshot)
    (folder / OWN).mkdir(parents=True)
    for name, array in arrays.items():
        if array.dtype == object:
            (folder / f"{name}.json").write_text(json.dumps(array.tolist()))
        else:
            np.save(folder / f"{name}.npy", array, allow_pickle=False)
    save_algorithm(snapshot.segment, folder / OWN)
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    for file in files:
        with file.open("rb") as written:
            os.fsync(written.fileno())
    names = [file.relative_to(folder).as_posix() for file in files]
    return record | {
        "folder": folder.name,
        "files": dict(zip(names, _checksums(files), strict=True)),
    }


def _write_manifest(path: Path, record: dict[str, Any]) -> None:
    content = json.dumps(record, sort_keys=True, default=_plain)
    head = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "checksum": _digest(content.encode()),
        "index": json.loads(content),
    }
    write_atomically(path / MANIFEST, json.dumps(head, indent=1))


def _require_unchanged(path: Path, expected: str) -> None:
    if _head(path).get("index", {}).get("folder") != expected:
        raise InputError(
            f"another index has been saved to {path} since this one was loaded or saved, and its "
            "changes would be lost; load that and repeat yours, or pass overwrite=True"
        )


def require_ours(path: Path) -> None:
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
