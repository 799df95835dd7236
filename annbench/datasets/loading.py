"""The path from a source to data sets: read, number the classes, validate, split, convert."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from annbench._util.arrays import Ids, is_sparse
from annbench._util.terminal import counted
from annbench.datasets import precision
from annbench.datasets.dataset import Dataset
from annbench.datasets.labels import with_class_numbers
from annbench.datasets.lazy_rows import LazyRows
from annbench.datasets.metrics import BY_NAME, Metric, metric_named
from annbench.datasets.sources import Source, open_source
from annbench.datasets.splitting import Splitter
from annbench.datasets.table import Contents
from annbench.datasets.validation import valid_rows
from annbench.datasets.vector_types import typed_for, vector_type
from annbench.errors import InputError
from annbench.options import DataOptions
from annbench.plugin.named_set import NamedSet
from annbench.plugin.protocol import METRICS
from annbench.plugin.reader import Reader
from annbench.plugin.registry import load_registry

NamedSets = Iterable[NamedSet] | Mapping[str, NamedSet]


def load_lazily(
    source: Source,
    options: DataOptions | None = None,
    named_sets: NamedSets = (),
    in_memory: bool = False,
    readers: Sequence[Reader] | None = None,
) -> list[Dataset]:
    """One data set per fold, whose training rows stay in their file until they are read.

    All bad input is refused here. With `in_memory`, so are rows that cannot all be held at once.
    """
    options = options or DataOptions()
    offered = named_sets.values() if isinstance(named_sets, Mapping) else named_sets
    by_name = {each.name: each for each in offered}
    if isinstance(source, str) and (named := by_name.get(source.partition(":")[0])):
        options = replace(options, drop_invalid=options.drop_invalid or named.drop_invalid)
    readers = load_registry().readers if readers is None else readers
    name, contents = open_source(source, options, by_name, readers)
    return datasets_of(name, contents, options, in_memory)


def datasets_of(
    name: str, contents: Contents, options: DataOptions, in_memory: bool, may_drop: bool = True
) -> list[Dataset]:
    """The one path of all vectors, be they for a run, a tuning or `annbench.build`."""
    metric = _metric(contents, options)
    contents, classes = with_class_numbers(
        typed_for(contents, metric, options.standardize), options.task
    )
    stored_metric = None if options.standardize else metric
    drop = options.drop_invalid if may_drop else None
    splitter = Splitter(options, stored_metric, in_memory, drop, list(contents.notes))
    folds = []
    for train, test in splitter.split(contents):
        notes = splitter.notes + _shortfalls(train, test, options)
        train, test = _transformed(train, test, metric, options, notes)
        truth = _truth(contents, train, test, options, notes)
        folds.append(
            Dataset(
                name,
                train.read() if is_sparse(train.table.rows) else train,
                metric.as_queries(test.read()),
                metric.name,
                train.labels,
                test.labels,
                classes,
                truth,
                (_summary(name, train, test, metric, classes), *notes),
                centred=train.shift is not None and not options.standardize,
                train_rows=train.source_rows,
                test_rows=test.source_rows,
                held_out=contents.test is None or bool(options.folds),
                train_ids=train.ids,
                test_ids=test.ids,
                train_attributes=train.attributes,
                test_attributes=test.attributes,
                label_column=train.table.label_column,
                shift=train.shift,
                scale=train.scale,
            )
        )
    return folds


def _metric(contents: Contents, options: DataOptions) -> Metric:
    stated = contents.metric or "euclidean"
    if options.metric is None and stated.lower() not in BY_NAME:
        raise InputError(
            f"{contents.train.origin}: the metric {stated!r} is not supported; "
            f"to use another, pass --metric {'|'.join(METRICS)}"
        )
    return metric_named(stated if options.metric is None else options.metric)


def _summary(
    name: str, train: LazyRows, test: LazyRows, metric: Metric, classes: tuple[str, ...]
) -> str:
    queries = "1 query" if len(test) == 1 else f"{len(test):,} queries"
    labels = f"{len(classes):,} class{'es' * (len(classes) > 1)}" if classes else "no labels"
    labels = "a numeric target" if not classes and train.table.labels is not None else labels
    width = counted(train.dimensions, "dimension")
    if vector_type(train.table.rows, metric) == "bits":
        width = f"{8 * train.dimensions:,} bits packed in {counted(train.dimensions, 'byte')}"
    return (
        f"{name}: {counted(len(train), 'training row')}, {queries}, "
        f"{width}{', sparse' * is_sparse(train.table.rows)}, {metric}, {labels}"
    )


def _shortfalls(train: LazyRows, test: LazyRows, options: DataOptions) -> list[str]:
    asked = {"--train-size": (options.train_size, train), "--queries": (options.queries, test)}
    return [
        f"{flag} asks for {wanted:,} rows; there are only {len(rows):,}"
        for flag, (wanted, rows) in asked.items()
        if wanted and wanted > len(rows)
    ]


def _transformed(
    train: LazyRows, test: LazyRows, metric: Metric, options: DataOptions, notes: list[str]
) -> tuple[LazyRows, LazyRows]:
    if options.standardize:
        train, test = (
            valid_rows(rows, metric, options.drop_invalid, notes) if len(rows) else rows
            for rows in precision.standardized(train, test)
        )
        notes.append("Standardized: mean 0 and variance 1, fitted on the training rows")
    train = precision.fitted_to_float32(train, metric, notes)
    return train, replace(test, shift=train.shift)


def _truth(
    contents: Contents, train: LazyRows, test: LazyRows, options: DataOptions, notes: list[str]
) -> Ids | None:
    """The neighbours that the file claims, unless they cannot be those of these rows."""
    claimed = contents.truth
    if claimed is None or not len(test):
        return None
    stated = BY_NAME.get((contents.metric or "").lower())
    is_big_anns_filter = bool(options.tag_file) and tuple(options.filter) == ("tags",)
    if options.folds or contents.test is None:
        reason = "it is for other queries"
    elif len(train) < len(contents.train):
        reason = "it is for more training rows"
    elif options.filter and not is_big_anns_filter:
        reason = "it takes no account of the filter"
    elif options.standardize:
        reason = "it is for unscaled features"
    elif contents.metric and options.metric and metric_named(options.metric) is not stated:
        reason = "it is for another metric"
    elif len(claimed.shape) != 2 or claimed.shape[0] != len(contents.test) or 0 in claimed.shape:
        reason = "it does not have one row per query"
    else:
        ids = claimed[:][test.numbers]
        least = -1 if is_big_anns_filter else 0  # -1 follows the rows that pass, if they are few
        if ids.dtype.kind in "iuf" and ids.min() >= least and ids.max() < len(train):
            return ids.astype(np.int32)
        reason = "it names rows that do not exist"
    notes.append(f"The file's truth is not used, and is recomputed: {reason}")
    return None
