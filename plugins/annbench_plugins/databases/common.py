"""What the databases share: attributes and filters as plain values, under names of our own."""

import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annbench import Algorithm, Filter, Ids, TrainingSet


class Database(Algorithm):
    """An adapter for a client of the `databases` extra."""

    groups = ("databases",)
    metrics: ClassVar[Sequence[str]] = ("euclidean", "cosine", "ip")
    repeatable = False
    thread_safe = True


class Embedded(Database):
    """One that keeps its files in a temporary folder, whose size is its own."""

    folder: Path | None = None

    def __init__(self, train: TrainingSet) -> None:
        self.folder, self.fields = (
            Path(tempfile.mkdtemp(prefix=f"annbench-{self.name}-")),
            fields_of(train),
        )
        self._remove = weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def size(self) -> int | None:
        files = self.folder.rglob("*") if self.folder else ()
        return sum(512 * file.stat().st_blocks for file in files)

    def close(self) -> None:
        if self.folder:
            self._remove()


class Field(NamedTuple):
    """The user's name for a column never reaches a query."""

    name: str
    kind: str  # "text", "integer" or "float"
    tags: bool


class Test(NamedTuple):
    field: Field
    comparison: str
    value: Any


def fields_of(train: TrainingSet) -> dict[str, Field]:
    return {
        name: Field(
            f"a{at}",
            {"O": "text", "f": "float"}.get(column.values.dtype.kind, "integer"),
            column.tags,
        )
        for at, (name, column) in enumerate((train.attributes or {}).items())
    }


def cells_of(train: TrainingSet, rows: Ids) -> list[list[Any]]:
    """Column by column."""
    columns = (train.attributes or {}).values()
    return [replace(column, values=_plain(column.values))[rows].cells() for column in columns]


def tests_of(filter: Filter | None, fields: dict[str, Field], query: int) -> list[Test] | None:
    """None if no row can pass."""
    tests = []
    for condition in filter.conditions if filter else ():
        if (values := condition.values_of(query)) is None:
            return None
        tests += [
            Test(fields[condition.column], condition.comparison, v) for v in _plain(values).tolist()
        ]
    return tests


def padded(answers: Sequence[Sequence[int]], k: int) -> Ids:
    ids = np.full((len(answers), k), -1, np.int64)
    for row, found in zip(ids, answers, strict=True):
        row[: len(found)] = found
    return ids


def _plain(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype("datetime64[us]").astype(np.int64) if values.dtype.kind == "M" else values
