"""`annbench.build`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from annbench._util.arrays import is_sparse, read_only, widened
from annbench.api.algorithms import Plugins, find_algorithm, stored_algorithm
from annbench.datasets import Dataset, metric_named
from annbench.datasets.lazy_rows import LazyRows
from annbench.datasets.loading import datasets_of
from annbench.datasets.table import Contents
from annbench.datasets.vector_types import vector_type
from annbench.datasets.vectors import as_table, columns_of
from annbench.errors import InputError, unknown
from annbench.index import Index, Spec
from annbench.index.building import new_index
from annbench.index.fitting import held_type, problem_of, unfit_reason
from annbench.index.intake import Intake
from annbench.index.merging import MANY_ROWS
from annbench.index.vectors import InMemory
from annbench.options import Options
from annbench.plugin.grids import check_build_params, check_query_params
from annbench.plugin.protocol import Algorithm, Params
from annbench.plugin.registry import Choice
from annbench.workloads.spec_data import SpecData


def build(
    name: Choice | Spec,
    vectors: ArrayLike | SpecData,
    labels: ArrayLike | None = None,
    metric: str | None = None,
    *,
    ids: ArrayLike | None = None,
    attributes: Any = None,
    query_params: Params | None = None,
    task: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    plugins: Plugins = (),
    params: Params | None = None,
    **build_params: Any,
) -> Index:
    """Index `vectors`, (rows, dimensions), with an algorithm given by its name, class or spec.

    With no rows, the index starts empty. Bad input raises `annbench.InputError`.

    metric: by default the algorithm's first.
    ids: what searches answer with; by default, row numbers.
    attributes: the columns that searches may filter by, as a dict, a DataFrame or an Arrow table.
    query_params: those of every search that is given no others. They are saved with the index.
    seed, threads: by default 0 and 1.
    plugins: single files that define algorithms.
    params: build parameters that are named like one of these arguments.

    Whatever is given here replaces what a spec says.

    >>> index = annbench.build("kmeans-tree", vectors, ids=ids, query_params={"checks": 600})
    """
    if twice := build_params.keys() & (params or {}):
        raise InputError(f"{min(twice)} is given twice: as a keyword and in params")
    if isinstance(name, Spec):
        kind = stored_algorithm(name.algorithm, None, plugins or name.plugins)
        base = name
    else:
        kind = find_algorithm(name, plugins)
        base = Spec(kind.name, metric_named(kind.metrics[0]).name)
    under = metric_named(base.metric if metric is None else metric).name
    if under not in kind.metrics:
        raise unknown(f"{kind.name} metric", under, kind.metrics)
    options = Options(
        metric=under,
        seed=base.seed if seed is None else seed,
        threads=base.threads if threads is None else threads,
        task=task or base.task,
        queries=0,
    )
    if not isinstance(query_params, Mapping | None):
        raise InputError("query_params must be a dict, as in {'checks': 600}")
    kept = {name: base.chosen[name] for name in kind.kept_choices if name in base.chosen}
    spec = Spec(
        kind.name,
        under,
        {**kept, **base.build_params, **build_params, **(params or {})},
        {**base.query_params, **(query_params or {})},
        options.seed,
        options.threads,
        options.task,
    )
    check_build_params(kind, spec.build_params)
    check_query_params(kind, spec.query_params, filtered=True)
    if isinstance(vectors, SpecData):
        ids = vectors.ids if ids is None else ids
        attributes = vectors.attributes if attributes is None else attributes
        return _of_data(kind, spec, vectors.dataset, None, ids, attributes)
    shape: tuple[int, ...] = getattr(vectors, "shape", ())
    if len(shape) == 2 and shape[0] == 0:
        return _empty(kind, spec, options, vectors, ids, attributes)
    data = _checked(vectors, labels, options)
    return _of_data(kind, spec, data, columns_of(vectors), ids, attributes)


def _checked(vectors: Any, labels: Any, options: Options) -> Dataset:
    table = as_table(vectors, "vectors", labels)
    [data] = datasets_of("vectors", Contents(table), options, in_memory=True, may_drop=False)
    return data


def _of_data(
    kind: type[Algorithm],
    spec: Spec,
    data: Dataset,
    columns: list[Any] | None,
    ids: Any,
    attributes: Any,
) -> Index:
    _require_fit(kind, spec, data, len(data.train), filtered=attributes is not None)
    intake = _intake(kind, spec, data, columns)
    labels = None if data.train_labels is None else read_only(data.train_labels)
    return new_index(kind, spec, intake, _own_copy(data, intake), labels, ids, attributes)


def _empty(
    kind: type[Algorithm], spec: Spec, options: Options, vectors: Any, ids: Any, attributes: Any
) -> Index:
    """A made-up row of the same type shows what the rows will be held as."""
    dimensions = vectors.shape[1]
    if not dimensions:
        raise InputError("an empty index needs vectors of the shape (0, dimensions)")
    if is_sparse(vectors):
        from scipy.sparse import csr_array

        example = csr_array(([1.0], [0], [0, 1]), shape=(1, dimensions))
    else:
        dtype = np.asarray(vectors).dtype
        # Under jaccard, bytes that are all 1 would be taken for the members of a set.
        example = np.full((1, dimensions), 255 if dtype == np.uint8 else 1, dtype)
    labels = None
    if kind.learns_metric:
        labels = np.zeros(1)
        options = replace(options, task=options.task or "classification")
    data = _checked(example, labels, options)
    _require_fit(kind, spec, data, MANY_ROWS, filtered=attributes is not None)
    intake = replace(_intake(kind, spec, data, columns_of(vectors)), classes=())
    store = _own_copy(data, intake).only(np.arange(0))
    no_labels = None if data.train_labels is None else data.train_labels[:0]
    return new_index(kind, spec, intake, store, no_labels, ids, attributes)


def _require_fit(
    kind: type[Algorithm], spec: Spec, data: Dataset, rows: int, filtered: bool
) -> None:
    problem = problem_of(data, spec.metric, min(Options.k, rows), filtered)
    if reason := unfit_reason(kind, problem) or kind.skip_reason(replace(problem, rows=rows)):
        raise InputError(f"cannot build {kind.name}: {reason}")


def _intake(kind: type[Algorithm], spec: Spec, data: Dataset, columns: list[Any] | None) -> Intake:
    given_type = vector_type(data.train, metric_named(spec.metric))
    return Intake(
        spec.metric,
        held_type(kind, given_type),
        data.train.shape[1],
        columns,
        centre=data.shift,
        scale=data.scale if isinstance(data.scale, np.ndarray) else None,
        classes=data.classes,
    )


def _own_copy(data: Dataset, intake: Intake) -> InMemory:
    rows = data.train[:]
    if intake.vector_type == "float32":
        rows = widened(rows)
    # Sparse rows were copied as they were checked. Dense ones may still be the user's own array.
    if not is_sparse(rows) and np.may_share_memory(rows, _stored_rows(data)):
        rows = rows.copy()
    return InMemory(read_only(rows))


def _stored_rows(data: Dataset) -> Any:
    stored = data.train.table.rows if isinstance(data.train, LazyRows) else data.train
    return stored if isinstance(stored, np.ndarray) else np.empty(0)
