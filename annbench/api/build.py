"""`annbench.build`."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from annbench._util.arrays import is_sparse, read_only, widened
from annbench.api.ids import checked_keys
from annbench.api.index import Index, checked_attributes
from annbench.api.queries import Intake
from annbench.datasets import metric_named
from annbench.datasets.loading import datasets_of
from annbench.datasets.table import Contents
from annbench.datasets.vectors import as_table, columns_of
from annbench.errors import InputError, unknown
from annbench.options import Options
from annbench.plugin.attributes import Attributes
from annbench.plugin.grids import check_build_params
from annbench.plugin.protocol import Algorithm, Params, TrainingSet
from annbench.plugin.registry import Choice, load_registry
from annbench.serving.collection import Collection
from annbench.serving.fitting import labels_or_targets, problem_of, unfit_reason


def build(
    name: Choice,
    vectors: ArrayLike,
    labels: ArrayLike | None = None,
    metric: str | None = None,
    *,
    ids: ArrayLike | None = None,
    attributes: Mapping[str, Any] | None = None,
    task: str | None = None,
    seed: int = 0,
    threads: int = 1,
    plugins: str | Path | Iterable[str | Path] = (),
    params: Params | None = None,
    **build_params: Any,
) -> Index:
    """Index `vectors`, (rows, dimensions), with an algorithm given by name or class.

    `metric` defaults to the algorithm's first. Bad input raises `annbench.InputError`.
    `ids` are what searches answer with, and `attributes` the columns that they may filter by.
    `plugins` are single files. `params` takes build parameters that are named like an argument.
    """
    algorithm = find_algorithm(name, plugins)
    if twice := build_params.keys() & (params or {}):
        raise InputError(f"{min(twice)} is given twice: as a keyword and in params")
    build_params |= params or {}
    under = metric_named(algorithm.metrics[0] if metric is None else metric).name
    if under not in algorithm.metrics:
        raise unknown(f"{algorithm.name} metric", under, algorithm.metrics)
    options = Options(metric=under, seed=seed, threads=threads, queries=0, task=task)
    check_build_params(algorithm, build_params)
    table = as_table(vectors, "vectors", labels)
    keys = None if ids is None else checked_keys(ids, len(table))
    columns = checked_attributes(attributes, len(table))
    [data] = datasets_of("vectors", Contents(table), options, in_memory=True, may_drop=False)
    problem = problem_of(data, under, min(options.k, len(table)), filtered=bool(columns))
    if reason := unfit_reason(algorithm, problem) or algorithm.skip_reason(problem):
        raise InputError(f"cannot build {algorithm.name}: {reason}")
    own = data.train[:] if problem.vector_type in algorithm.vector_types else widened(data.train[:])
    if not is_sparse(own) and not is_sparse(table.rows) and np.may_share_memory(own, table.rows):
        own = own.copy()
    train = TrainingSet(
        read_only(own),
        metric=under,
        seed=options.seed,
        threads=options.threads,
        attributes=Attributes(columns) if columns else None,
        **labels_or_targets(data.train_labels),
    )
    (collection := Collection(algorithm, train, build_params, keys)).build()
    intake = Intake(columns_of(vectors), data.shift, data.classes)
    return Index(collection, intake, len(table) if keys is None else None)


def find_algorithm(
    name: Choice, plugins: str | Path | Iterable[str | Path] = ()
) -> type[Algorithm]:
    """The class of an algorithm that is ready to run."""
    entry = (load_registry(plugins) if plugins else _registry()).find(name)
    if entry.missing:
        raise InputError(f"cannot build {entry.name}: install {', '.join(entry.missing)} first")
    return entry.algorithm


_registry = cache(load_registry)
