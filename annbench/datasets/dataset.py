"""A data set, ready to be benchmarked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annbench._util.arrays import Ids, Labels, Vectors, fingerprints, in_blocks, is_sparse, widened
from annbench.datasets.labels import class_values
from annbench.datasets.metrics import Metric, metric_named
from annbench.datasets.rows import require_memory
from annbench.datasets.vector_types import vector_type
from annbench.errors import InputError
from annbench.plugin.attributes import Attributes
from annbench.plugin.filters import Filter
from annbench.plugin.protocol import NARROW, MetricName, VectorType

if TYPE_CHECKING:
    from annbench.workloads.filtered import Filtering


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training rows and queries, read-only."""

    name: str
    train: Any = field(repr=False)
    """`Vectors`, perhaps mapped from disk; or `LazyRows`, from `load_lazily`."""
    test: Vectors = field(repr=False)
    metric: MetricName = "euclidean"
    train_labels: Labels | None = field(default=None, repr=False)
    test_labels: Labels | None = field(default=None, repr=False)
    """Present exactly when `train_labels` is. For regression, both are float64 targets."""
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
    train_ids: NDArray[Any] | None = field(default=None, repr=False)
    """From `--id`, a column named `id`, or the words of word vectors."""
    test_ids: NDArray[Any] | None = field(default=None, repr=False)
    train_attributes: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    """A table's other columns."""
    test_attributes: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    held_out: bool = False
    """The source has no queries, so these are some of its rows."""
    label_column: str | None = None
    attributes: Attributes | None = field(default=None, repr=False)
    """Of the training rows: those that `filter` asks about."""
    filter: Filter | None = field(default=None, repr=False)
    filtering: Filtering | None = field(default=None, repr=False)
    """Those two as the user gave them, which is how a run gives them to an index."""
    shift: NDArray[Any] | None = field(default=None, repr=False)
    scale: NDArray[Any] | float = field(default=1.0, repr=False)

    @property
    def task(self) -> str | None:
        if self.train_labels is None:
            return None
        return "regression" if self.train_labels.dtype.kind == "f" else "classification"

    @property
    def vector_type(self) -> VectorType:
        return vector_type(self.train, metric_named(self.metric))

    def read(self) -> Self:
        """With the training rows as an array."""
        return replace(self, train=self.train[:])

    def widened(self) -> Self:
        """With narrow rows as float32, in which arithmetic does not wrap around."""
        if self.vector_type not in NARROW:
            return self.read()
        require_memory(self.name, self.train.shape, 4)
        return replace(self, train=widened(self.train[:]))

    def label_values(self, labels: Labels) -> NDArray[Any]:
        """Class numbers as the source has its labels: as text, or as numbers."""
        values = class_values(self.classes)
        if any(isinstance(value, str) for value in values):
            return np.array(self.classes, object)[labels]
        return np.array(values)[labels] if values else labels

    def prepare(self, queries: ArrayLike) -> NDArray[Any]:
        """Further queries, centred or standardized as these vectors were."""
        values = np.asarray(queries)
        if self.shift is None:
            return values
        return np.asarray((values.reshape(len(values), -1) - self.shift) / self.scale)

    @cached_property
    def repeated(self) -> NDArray[np.bool_]:
        """Which queries are also training rows."""
        if is_sparse(self.train):
            weights = np.random.default_rng(0).random(self.train.shape[1])
            return np.isin(self.test @ weights, self.train @ weights)
        with np.errstate(all="ignore"):
            narrowed = self.test.astype(self.train.dtype)
        own, found = fingerprints(narrowed), np.zeros(len(self.test), bool)
        for block in in_blocks(self.train):
            prints = np.sort(fingerprints(block))
            found |= prints[np.searchsorted(prints[:-1], own)] == own
        return np.asarray(found & (narrowed == self.test).all(axis=1))

    def with_queries(self, rows: slice | Ids) -> Self:
        """Just these of the queries."""
        names = "test", "test_labels", "test_rows", "test_ids", "truth", "filter", "filtering"
        parts = {n: part[rows] for n in names if (part := getattr(self, n)) is not None}
        attributes = {name: cells[rows] for name, cells in self.test_attributes.items()}
        return replace(self, test_attributes=attributes, **parts)

    def with_rows_as_queries(self, count: int) -> Self:
        """With its first training rows as the queries too."""
        parts = {
            name.replace("train", "test"): part[:count]
            for name in ("train_labels", "train_rows", "train_ids")
            if (part := getattr(self, name)) is not None
        }
        test = metric_named(self.metric).as_queries(self.train[:count])
        attributes = {name: cells[:count] for name, cells in self.train_attributes.items()}
        return replace(self, test=test, test_attributes=attributes, **parts)

    def require_rows(self, k: int, shards: int = 1) -> None:
        """Refuse a k that the training rows cannot supply, or no queries."""
        if not len(self.test):
            raise InputError("--queries must be 1 or more to measure anything")
        rows = f"its {len(self.train):,} training rows"
        if k > len(self.train):
            raise InputError(f"{self.name}: k = {k} is more than {rows}")
        if shards > (most := len(self.train) // k):
            raise InputError(
                f"{self.name}: each shard needs k = {k} of {rows}, "
                f"so --shards can be {most:,} at most"
            )

    def unsuited_to(self, metric: Metric) -> str | None:
        """Why an algorithm cannot run here under another metric of its own, if it cannot."""
        if metric.name == self.metric:
            return None
        if self.vector_type == "bits" or metric.needs or metric_named(self.metric).needs:
            return f"it has no {self.metric} metric"
        if self.vector_type == "sparse":
            return None if metric.takes_sparse else f"{metric} takes only dense rows"
        if self.centred:
            return f"the data was centred to fit float32, which changes {metric} neighbours"
        blocks = chain(in_blocks(self.train), [self.test])
        if metric.needs_length and not all(np.any(block, axis=1).all() for block in blocks):
            return f"the data has zero vectors, which have no {metric}"
        return None
