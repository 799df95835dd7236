"""An index for the user's own code: any algorithm, behind checks on what it is given."""

from collections.abc import Iterable
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy import asarray, ndarray
from numpy.typing import ArrayLike, NDArray

from annbench._util.arrays import Ids, Vectors
from annbench.datasets import as_vectors, metric_named
from annbench.datasets.in_memory import as_array
from annbench.datasets.loading import datasets_of
from annbench.datasets.table import Contents
from annbench.datasets.vectors import as_table
from annbench.errors import InputError, unknown
from annbench.kernels import kernel
from annbench.options import Options
from annbench.plugin.grids import check_build_params, check_query_params
from annbench.plugin.protocol import Algorithm, Params, Problem, TrainingSet
from annbench.plugin.registry import Choice, load_registry

_FLOAT32 = np.dtype(np.float32)
_DIRECT_TYPES = (_FLOAT32, np.dtype(np.float64), np.dtype(np.uint8))


class Index:
    """What `annbench.build` returns. It owns a copy of the vectors."""

    def __init__(
        self,
        algorithm: Algorithm,
        train: TrainingSet,
        columns: list[Any] | None = None,
        centre: NDArray[Any] | None = None,
    ) -> None:
        self.algorithm = algorithm
        """The plugin's own object."""
        self.train = train
        self._columns, self._centre = columns, centre
        self._rows = len(train.vectors)
        self._dimensions = train.vectors.shape[1]
        self._direct_types = _DIRECT_TYPES if centre is None else ()
        self._cosine = metric_named(train.metric).needs_length
        self._checked_params: dict[str, Any] = {}

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        name, (rows, dimensions) = type(self.algorithm).name, self.train.vectors.shape
        return f"<annbench.Index {name}: {rows:,} x {dimensions}, {self.train.metric}>"

    def search(self, queries: ArrayLike, k: int = 10, **query_params: Any) -> Ids:
        """(len(queries), k) row numbers of the vectors, nearest first, -1 for none."""
        # One query can take 15 microseconds, so the usual call does as little as it can here.
        if type(k) is not int or not 0 < k <= self._rows:
            k = self._checked_k(k)
        params = self._checked_params
        if query_params != params:
            check_query_params(type(self.algorithm), query_params)
            params = self._checked_params = query_params
        if (
            type(queries) is ndarray
            and queries.ndim == 2
            and queries.dtype in self._direct_types
            and _surely_valid(queries, self._dimensions, self._cosine)
        ):
            plain = asarray(queries, _FLOAT32, "C")
            if plain.flags.writeable:
                plain = plain.view()
                plain.setflags(False)  # type: ignore[call-arg]  # by keyword it takes twice as long
            return self.algorithm.search(plain, k, **params)
        checked = self.as_queries(queries)
        if not len(checked):
            return np.empty((0, k), np.int32)
        return self.algorithm.search(checked, k, **params)

    def describe(self) -> dict[str, Any]:
        """What the build chose by itself, such as its codec."""
        return dict(self.algorithm.describe())

    def close(self) -> None:
        """Release what the algorithm holds outside this process, if anything."""
        type(self.algorithm).close(self.algorithm)

    def as_queries(self, queries: ArrayLike) -> Vectors:
        """Queries as the algorithm takes them, comparable with `train.vectors`."""
        columns = _columns_of(queries)
        if columns and self._columns and columns != self._columns:
            raise InputError(
                "the queries' columns differ from the vectors' in name or order; "
                "select the same ones, as in queries[vectors.columns]"
            )
        array = as_array(queries, "queries")
        dimensions = self._dimensions
        if array.shape == (dimensions,):
            raise InputError("queries need two axes; for one query, pass query.reshape(1, -1)")
        metric = metric_named(self.train.metric)
        checked = as_vectors(queries if columns else array, "queries", metric)
        if checked.shape[1] != dimensions:
            raise InputError(
                f"the queries have {checked.shape[1]} dimensions, but the index has {dimensions}"
            )
        if self._centre is None:
            return checked
        return as_vectors(array.reshape(checked.shape) - self._centre)

    def _checked_k(self, k: Any) -> int:
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= self._rows:
            raise InputError(
                f"k must be a whole number from 1 to {self._rows:,}, the index's size, not {k!r}"
            )
        return int(k)


def build(
    name: Choice,
    vectors: ArrayLike,
    labels: ArrayLike | None = None,
    metric: str | None = None,
    *,
    seed: int = 0,
    threads: int = 1,
    plugins: str | Path | Iterable[str | Path] = (),
    params: Params | None = None,
    **build_params: Any,
) -> Index:
    """Index `vectors`, (rows, dimensions), with an algorithm given by name or class.

    `metric` defaults to the algorithm's first. Bad input raises `annbench.InputError`.
    `plugins` are single files. `params` takes build parameters that are named like an argument.
    """
    algorithm = find_algorithm(name, plugins)
    if twice := build_params.keys() & (params or {}):
        raise InputError(f"{min(twice)} is given twice: as a keyword and in params")
    build_params |= params or {}
    under = metric_named(algorithm.metrics[0] if metric is None else metric).name
    if under not in algorithm.metrics:
        raise unknown(f"{algorithm.name} metric", under, algorithm.metrics)
    options = Options(metric=under, seed=seed, threads=threads, queries=0)
    check_build_params(algorithm, build_params)
    table = as_table(vectors, "vectors", labels)
    [data] = datasets_of("vectors", Contents(table), options, in_memory=True, may_drop=False)
    own = data.train[:]
    if np.may_share_memory(own, table.rows):
        own = own.copy()
    for array in (own, data.train_labels):
        if array is not None:
            array.flags.writeable = False
    problem = Problem(len(own), own.shape[1], min(options.k, len(own)), under, labels is not None)
    if reason := algorithm.skip_reason(problem):
        raise InputError(f"cannot build {algorithm.name}: {reason}")
    train = TrainingSet(own, data.train_labels, under, options.seed, options.threads)
    return Index(algorithm(train, **build_params), train, _columns_of(vectors), data.shift)


def find_algorithm(
    name: Choice, plugins: str | Path | Iterable[str | Path] = ()
) -> type[Algorithm]:
    """The class of an algorithm that is ready to run."""
    entry = (load_registry(plugins) if plugins else _registry()).find(name)
    if entry.missing:
        raise InputError(f"cannot build {entry.name}: install {', '.join(entry.missing)} first")
    return entry.algorithm


_registry = cache(load_registry)


def _columns_of(values: Any) -> list[Any] | None:
    return list(values.columns) if hasattr(values, "columns") else None


@kernel
def _surely_valid(queries: NDArray[Any], dimensions: int, cosine: bool) -> bool:
    """Rows of that width, finite as float32, under cosine not zero. NumPy is too slow to ask."""
    for row in range(len(queries)):
        total = np.float32(0)
        for axis in range(queries.shape[1]):
            total += abs(np.float32(queries[row, axis]))
        if not total < np.inf or (cosine and total == 0):
            return False
    return len(queries) > 0 and queries.shape[1] == dimensions
