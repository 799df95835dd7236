"""The path from a source to data sets: read, number the classes, validate, split, convert."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from annbench.algorithm import METRICS, Metric
from annbench.arrays import Ids
from annbench.data_options import METRIC_NAMES, DataOptions
from annbench.datasets import precision
from annbench.datasets.dataset import Dataset, Fold
from annbench.datasets.labels import with_class_numbers
from annbench.datasets.selection import Selection
from annbench.datasets.sources import Source, open_source
from annbench.datasets.splitting import Splitter
from annbench.datasets.table import Contents
from annbench.datasets.validation import valid_rows
from annbench.errors import InputError
from annbench.named_set import NamedSet
from annbench.terminal import counted

NamedSets = Iterable[NamedSet] | Mapping[str, NamedSet]


@dataclass(frozen=True, eq=False)
class Split:
    """A validated `Dataset` whose vectors are still in their file: `train.read(start, stop)`."""

    name: str
    train: Selection
    test: Selection
    metric: Metric
    classes: tuple[str, ...]
    truth: Ids | None
    notes: tuple[str, ...]
    centred: bool

    def read(self) -> Dataset:
        fields: dict[str, Any] = vars(self.with_queries_read()) | {"train": self.train.read()}
        return Dataset(**fields)

    def with_queries_read(self) -> Fold[Selection]:
        return Fold(
            self.name,
            self.train,
            self.test.read(),
            self.metric,
            self.train.labels,
            self.test.labels,
            self.classes,
            self.truth,
            self.notes,
            self.centred,
            self.train.source_rows,
            self.test.source_rows,
            self.test.table is self.train.table,
            self.train.shift,
            self.train.scale,
        )


class _Folds(Sequence[Dataset]):
    """Holds the vectors of one fold at a time."""

    def __init__(self, splits: list[Split]) -> None:
        self._splits = splits
        self._read = lru_cache(maxsize=1)(Split.read)

    def __len__(self) -> int:
        return len(self._splits)

    def __getitem__(self, fold: Any) -> Any:
        if isinstance(fold, slice):
            return _Folds(self._splits[fold])
        return self._read(self._splits[fold])


def load(
    source: Source, options: DataOptions | None = None, named_sets: NamedSets = ()
) -> Sequence[Dataset]:
    """One data set per fold. All bad input is refused here, with an `InputError`."""
    splits = _splits(source, options or DataOptions(), named_sets, in_memory=True)
    return [splits[0].read()] if len(splits) == 1 else _Folds(splits)


def load_lazily(
    source: Source, options: DataOptions | None = None, named_sets: NamedSets = ()
) -> list[Split]:
    """As `load`, for a file that may be larger than memory."""
    return _splits(source, options or DataOptions(), named_sets, in_memory=False)


def _splits(
    source: Source, options: DataOptions, named_sets: NamedSets, in_memory: bool
) -> list[Split]:
    offered = named_sets.values() if isinstance(named_sets, Mapping) else named_sets
    name, contents = open_source(source, options, {each.name: each for each in offered})
    metric = _metric(contents, options)
    surely_classes = options.task == "classification" or isinstance(source, Dataset)
    contents, classes = with_class_numbers(contents, surely_classes)
    splitter = Splitter(
        options, None if options.standardize else metric, in_memory, list(contents.notes)
    )
    splits = []
    for train, test in splitter.split(contents):
        notes = splitter.notes + _shortfalls(train, test, options)
        train, test = _transformed(train, test, metric, options, notes)
        notes.insert(0, _summary(name, train, test, metric, classes))
        truth = _truth(contents, train, test, options, notes)
        centred = train.shift is not None and not options.standardize
        splits.append(Split(name, train, test, metric, classes, truth, tuple(notes), centred))
    return splits


def _metric(contents: Contents, options: DataOptions) -> Metric:
    stated = (contents.metric or "euclidean").lower()
    if options.metric is None and stated not in METRIC_NAMES:
        raise InputError(
            f"{contents.train.origin}: the metric {contents.metric!r} is not supported; "
            f"to use another, pass --metric {'|'.join(METRICS)}"
        )
    return options.metric or METRIC_NAMES[stated]


def _summary(
    name: str, train: Selection, test: Selection, metric: Metric, classes: tuple[str, ...]
) -> str:
    queries = "1 query" if len(test) == 1 else f"{len(test):,} queries"
    labels = f"{len(classes):,} class{'es' * (len(classes) > 1)}" if classes else "no labels"
    return (
        f"{name}: {counted(len(train), 'training row')}, {queries}, "
        f"{counted(train.dimensions, 'dimension')}, {metric}, {labels}"
    )


def _shortfalls(train: Selection, test: Selection, options: DataOptions) -> list[str]:
    asked = {"--train-size": (options.train_size, train), "--queries": (options.queries, test)}
    return [
        f"{flag} asks for {wanted:,} rows; there are only {len(rows):,}"
        for flag, (wanted, rows) in asked.items()
        if wanted and wanted > len(rows)
    ]


def _transformed(
    train: Selection, test: Selection, metric: Metric, options: DataOptions, notes: list[str]
) -> tuple[Selection, Selection]:
    if options.standardize:
        train, test = (
            valid_rows(rows, metric, options.drop_invalid, notes) if len(rows) else rows
            for rows in precision.standardized(train, test)
        )
        notes.append("Standardized: mean 0 and variance 1, fitted on the training rows")
    train = precision.fitted_to_float32(train, metric, notes)
    return train, replace(test, shift=train.shift)


def _truth(
    contents: Contents, train: Selection, test: Selection, options: DataOptions, notes: list[str]
) -> Ids | None:
    """The neighbours that the file claims, unless they cannot be those of these rows."""
    claimed = contents.truth
    if claimed is None or not len(test):
        return None
    stated = METRIC_NAMES.get((contents.metric or "").lower())
    if options.folds or contents.test is None:
        reason = "it is for other queries"
    elif len(train) < len(contents.train):
        reason = "it is for more training rows"
    elif options.standardize:
        reason = "it is for unscaled features"
    elif contents.metric and options.metric not in (None, stated):
        reason = "it is for another metric"
    elif len(claimed.shape) != 2 or claimed.shape[0] != len(contents.test) or 0 in claimed.shape:
        reason = "it does not have one row per query"
    else:
        ids = claimed[:][test.numbers]
        if ids.dtype.kind in "iuf" and ids.min() >= 0 and ids.max() < len(train):
            return ids.astype(np.int32)
        reason = "it names rows that do not exist"
    notes.append(f"The file's truth is not used, and is recomputed: {reason}")
    return None
