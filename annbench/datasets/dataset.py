"""A data set, ready to be benchmarked."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annbench.algorithm import Metric
from annbench.arrays import Ids, Labels, Readable, Vectors, fingerprints, in_blocks
from annbench.errors import InputError

Train = TypeVar("Train", bound=Readable, covariant=True)


@dataclass(frozen=True, eq=False)
class Fold(Generic[Train]):
    """Queries, and training rows that need not be in memory."""

    name: str
    train: Train = field(repr=False)
    test: Vectors = field(repr=False)
    metric: Metric = "euclidean"
    train_labels: Labels | None = field(default=None, repr=False)
    test_labels: Labels | None = field(default=None, repr=False)
    """Present exactly when `train_labels` is."""
    classes: tuple[str, ...] = ()
    """The text of each class number, in sorted order."""
    truth: Ids | None = field(default=None, repr=False)
    """The neighbours that the file claims under `metric`: valid row numbers, but not audited."""
    notes: tuple[str, ...] = ()
    """What was understood, in lines for the user."""
    centred: bool = False
    """The vectors were moved to the origin to fit float32, which keeps only Euclidean distances."""
    train_rows: Ids | None = field(default=None, repr=False)
    """Each training row's number in the source, from 0. `load` always gives it."""
    test_rows: Ids | None = field(default=None, repr=False)
    """The same for the queries: in their own array or file, unless they were held out."""
    held_out: bool = False
    """The source has no queries, so these are some of its rows."""
    shift: NDArray[Any] | None = field(default=None, repr=False)
    scale: NDArray[Any] | float = field(default=1.0, repr=False)

    def prepare(self, queries: ArrayLike) -> NDArray[Any]:
        """Further queries, centred or standardized as these vectors were."""
        values = np.asarray(queries)
        if self.shift is None:
            return values
        return np.asarray((values.reshape(len(values), -1) - self.shift) / self.scale)

    @cached_property
    def repeated(self) -> NDArray[np.bool_]:
        """Which queries are also training rows."""
        own, found = fingerprints(self.test), np.zeros(len(self.test), bool)
        for block in in_blocks(self.train):
            prints = np.sort(fingerprints(block))
            found |= prints[np.searchsorted(prints[:-1], own)] == own
        return found

    def with_queries(self, rows: slice | Ids) -> Self:
        """Just these of the queries, with their labels and truth."""
        return replace(
            self,
            test=self.test[rows],
            test_labels=None if self.test_labels is None else self.test_labels[rows],
            test_rows=None if self.test_rows is None else self.test_rows[rows],
            truth=None if self.truth is None else self.truth[rows],
        )

    def require_rows(self, k: int) -> None:
        """Refuse a k that the training rows cannot supply, or no queries."""
        if not len(self.test):
            raise InputError("--queries must be 1 or more to measure anything")
        if k > len(self.train):
            raise InputError(
                f"{self.name}: k = {k} is more than its {len(self.train):,} training rows"
            )

    def unsuited_to(self, metric: Metric) -> str | None:
        """Why an algorithm cannot run here under another metric of its own, if it cannot."""
        if metric == self.metric:
            return None
        if self.centred:
            return f"the data was centred to fit float32, which changes {metric} neighbours"
        blocks = chain(in_blocks(self.train), [self.test])
        if metric == "cosine" and not all(np.any(block, axis=1).all() for block in blocks):
            return "the data has zero vectors, which have no cosine"
        return None


@dataclass(frozen=True, eq=False)
class Dataset(Fold[Vectors]):
    """Training rows and queries. `load` makes the vectors read-only, and may map them from disk."""

    train: Vectors = field(repr=False)
