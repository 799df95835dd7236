"""Folders and globs of shards, named as Hugging Face, VectorDBBench and TEXMEX name them."""

import glob
import os
import re
import tempfile
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from typing import IO, Any
from weakref import finalize

import numpy as np

from annbench._util.cache import cache_folder
from annbench._util.terminal import counted
from annbench._util.threads import in_background
from annbench.datasets import readers
from annbench.datasets.cell_values import joined_cells
from annbench.datasets.labels import LABEL_NAMES
from annbench.datasets.named_arrays import listed
from annbench.datasets.numbered_features import equally_wide
from annbench.datasets.request import ReadRequest
from annbench.datasets.rows import Array, Rows
from annbench.datasets.table import Contents, Table
from annbench.datasets.tables.columns import Column
from annbench.datasets.tables.lookalikes import has_classes
from annbench.datasets.vector_types import stacked
from annbench.errors import InputError

# The first that fits a word of a file's path, below the folder that all share.
ROLES = {
    "truth": "neighbou?rs|groundtruth|gt",
    "shuffled": "shuffle_train",
    "train": "train",
    "test": "test|query|queries",
    "validation": "validation|valid|val|dev",
    "base": "base",
    "unnamed": ".*",
}


def read_path(path: Path, request: ReadRequest) -> Contents:
    """A file, a folder or a glob."""
    if path.is_file() or not (path.is_dir() or re.search(r"[*?\[]", str(path))):
        return readers.read(path, request)
    if path.is_dir() and any(path.glob("*[iI][dD][xX]3*")):
        return readers.read(path, request)
    if path.is_dir() and (path / "chroma.sqlite3").exists():
        raise InputError(
            f"{path} is a Chroma database, which only Chroma reads; save what "
            "collection.get(include=['embeddings']) gives as Parquet or JSON"
        )
    pattern = f"{glob.escape(str(path))}/**" if path.is_dir() else str(path)
    found = glob.glob(pattern, recursive=True)  # noqa: PTH207 - it skips hidden files
    files = [file for file in map(Path, found) if file.is_file() and not file.name.startswith("_")]
    files = sorted((f for f in files if readers.format_of(f, request)), key=_natural)
    if not files:
        raise InputError(f"{path} has no file of a known format, and no IDX files of images")
    train, test, truth = _by_role(_chroma_embeddings(files) or files, request)
    if request.like is not None:
        train, test, truth = test or train, [], []
    contents = _stacked(train, str(path), request)
    notes = [f"Files: {listed(file.name for file in train)}", *contents.notes]
    if test:
        like = replace(request, limit=None, like=contents.train)
        queries = _stacked(test, f"{path} (queries)", like).train
        rows, queries = equally_wide([contents.train, queries])
        contents = replace(contents, train=rows, test=queries)
        notes.append(f"Queries: {listed(file.name for file in test)}")
    if truth := truth[: bool(test)]:
        contents = replace(contents, truth=readers.read_truth(truth[0], request))
    if left_out := [file.name for file in files if file not in {*train, *test, *truth}]:
        notes.append(f"Files left out: {listed(left_out)}")
    return replace(contents, notes=notes)


def _chroma_embeddings(files: Sequence[Path]) -> list[Path]:
    """Chroma keeps them beside its collections and its own index, which are no shards."""
    return [
        file
        for file in files
        if file.name.endswith("-embeddings.parquet")
        and file.with_name(file.name.replace("-embeddings.", "-collections.")) in files
    ]


def _natural(path: Path) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]


def _by_role(files: Sequence[Path], request: ReadRequest) -> tuple[list[Path], ...]:
    """Training rows, queries and truth. Shards have the format that most of the bytes have."""
    top = os.path.commonpath([file.absolute().parent for file in files])
    sizes: Counter[str] = Counter()
    roles = defaultdict(list)
    for file in files:
        words = str(file.absolute().relative_to(top)).lower()
        role = next(
            r for r, text in ROLES.items() if re.search(rf"(?<![a-z])({text})(?![a-z])", words)
        )
        suffix, _ = readers.format_of(file, request) or ("", None)
        roles[role, "" if role == "truth" else suffix].append(file)
        sizes[suffix] += file.stat().st_size * (role != "truth")
    [(suffix, _)] = sizes.most_common(1)
    train = next(
        filter(None, (roles[r, suffix] for r in ("train", "base", "shuffled", "unnamed"))), []
    )
    test = roles["test", suffix] or roles["validation", suffix]
    truth = sorted(roles["truth", ""], key=lambda file: len(file.name))
    return (train, test, truth) if train else (test or truth, [], [])


def _stacked(files: Sequence[Path], origin: str, request: ReadRequest) -> Contents:
    first = readers.read(files[0], request)
    if len(files) == 1:
        return first
    if first.test is not None:
        raise InputError(
            f"{origin} holds several whole data sets, such as {files[0].name}; name one"
        )
    spool, notes = _Spool(), [*first.notes]
    tables, rows = [spool.moved(first.train)], len(first.train)
    first = replace(first, train=tables[0])
    request = replace(request, like=request.like or first.train)
    labelled = first.train.labels is not None or LABEL_NAMES & first.train.attributes.keys()
    shards = _read_ahead(files[1:], request)
    for file in files[1:]:
        if request.limit and rows >= request.limit and not labelled:
            break
        found = next(shards)
        states_width = first.train.feature_numbers is None
        if states_width and found.train.dimensions != first.train.dimensions:
            raise InputError(
                f"dimensions differ: {files[0]} has {first.train.dimensions:,} and {file} has "
                f"{found.train.dimensions:,}; choose the shards with a pattern such as 'part-*'"
            )
        notes += [f"{file.name}: {note}" for note in found.notes if note.startswith("Dropped")]
        tables.append(spool.moved(found.train))
        rows += len(found.train)
        del found
    return replace(first, train=_joined(equally_wide(tables), origin), notes=notes)


def _read_ahead(files: Sequence[Path], request: ReadRequest) -> Iterator[Contents]:
    """The next is decoded while one is spooled. Only Parquet is known to be safe two at a time."""
    threads = 2 if files[0].suffix == ".parquet" else 1
    coming = (in_background(partial(readers.read, file, request), threads) for file in files)
    begun = deque(islice(coming, threads))
    try:
        while begun:
            begun.extend(islice(coming, 1))
            yield begun.popleft().result()
    finally:
        wait([reading for reading in begun if not reading.cancel()])


def _joined(tables: Sequence[Table], origin: str) -> Table:
    first, starts = tables[0], [0, *accumulate(map(len, tables))]

    def joined(parts: Sequence[Array | None]) -> Array | None:
        present = [part for part in parts if part is not None]
        return joined_cells(present) if len(present) == len(parts) else None

    def place(row: int) -> str:
        shard = bisect_right(starts, row) - 1
        return f"{Path(tables[shard].origin).name}, {tables[shard].place(row - starts[shard])}"

    columns = {name: joined([t.attributes.get(name) for t in tables]) for name in first.attributes}
    attributes = {name: cells for name, cells in columns.items() if cells is not None}
    label, labels = first.label_column, joined([table.labels for table in tables])
    if labels is None and first.labels is not None:
        lacking = [table.origin for table in tables if table.labels is None]
        raise InputError(
            f"{origin}: no labels in {counted(len(lacking), 'shard')}: {listed(lacking)}"
        )
    for name in sorted(LABEL_NAMES & attributes.keys()):  # one shard may hold just one class
        if labels is None and first.vector_column and has_classes(Column(name, attributes[name])):
            label, labels = name, attributes.pop(name)
    return replace(
        first,
        origin=origin,
        rows=_in_one([table.rows for table in tables]),
        labels=labels,
        label_column=label,
        ids=joined([table.ids for table in tables]),
        attributes=attributes,
        in_source=_in_source(tables),
        place=place,
        texts={},
    )


def _in_source(tables: Sequence[Table]) -> Array | None:
    if all(table.in_source is None for table in tables):
        return None
    return np.concatenate(
        [np.ones(len(t), bool) if t.in_source is None else t.in_source for t in tables]
    )


def _in_one(parts: Sequence[Rows]) -> Rows:
    """Spooled shards of one type already lie end to end, so they need no further copy."""
    first, whole = parts[0], stacked(parts)
    if isinstance(first, _Spooled) and all(
        isinstance(part, _Spooled) and part.dtype == first.dtype for part in parts
    ):
        return replace(first, shape=whole.shape)
    return whole


class _Spool:
    """A nameless file for the shards' vectors, so that memory holds them only once, when chosen."""

    def __init__(self) -> None:
        stack = ExitStack()
        self.file: IO[bytes] = stack.enter_context(tempfile.TemporaryFile(dir=cache_folder()))  # noqa: SIM115
        finalize(self, stack.close)

    def moved(self, table: Table) -> Table:
        if not isinstance(rows := table.rows, np.ndarray):
            return table
        offset = self.file.seek(0, os.SEEK_END)
        try:
            self.file.write(np.ascontiguousarray(rows).data)
            self.file.flush()
        except OSError as error:
            raise InputError(
                f"cannot hold the shards in {cache_folder()}: {error.strerror}"
            ) from error
        return replace(table, rows=_Spooled(self, offset, rows.dtype, rows.shape))


@dataclass(frozen=True)
class _Spooled:
    spool: _Spool
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __getitem__(self, rows: slice) -> Array:
        return np.asarray(
            np.memmap(self.spool.file, self.dtype, "r", self.offset, self.shape)[rows]
        )
