"""What the estimators share: their parameters, the index and `kneighbors`."""

from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from annbench._util.arrays import Ids, Labels, Vectors
from annbench.api.index import build
from annbench.datasets import metric_named
from annbench.errors import InputError, unknown
from annbench.kernels import ExactIndex, distances_to
from annbench.plugin.grids import check_query_params
from annbench.plugin.protocol import MetricName, Params
from annbench.plugin.registry import Choice

Floats: TypeAlias = NDArray[np.float64]
RandomState: TypeAlias = int | np.random.RandomState | None


def check_choice(name: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise unknown(name, str(value), choices)


class NeighborsEstimator(BaseEstimator):  # type: ignore[misc]
    """A subclass's `__init__` names every parameter, as scikit-learn requires."""

    n_neighbors: int
    algorithm: Choice
    metric: MetricName | None
    build_params: Params | None
    query_params: Params | None
    random_state: RandomState
    n_jobs: int | None

    def set_params(self, **params: Any) -> Self:
        """Also takes one entry of the two dicts at a time, as in `query_params__checks=64`."""
        entries = [key for key in params if key.startswith(("build_params__", "query_params__"))]
        super().set_params(**{key: params[key] for key in params if key not in entries})
        for key in entries:
            stage, _, name = key.partition("__")
            setattr(self, stage, {**(getattr(self, stage) or {}), name: params[key]})
        return self

    @property
    def feature_weights_(self) -> Floats:
        """The weight that the algorithm learned for each feature, if it learns any."""
        weights: Floats = self.index_.algorithm.feature_weights  # type: ignore[attr-defined]
        return weights

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """(distances, ids), each (len(X), n_neighbors), nearest first.

        Without X: the neighbours of each training row, other than itself.
        """
        distances, ids = self._neighbors(X, n_neighbors)
        return (distances, ids) if return_distance else ids

    def _build(self, vectors: NDArray[Any], labels: Labels | None = None) -> None:
        _check_count(self.n_neighbors)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        index = build(
            self.algorithm,
            vectors,
            labels,
            self.metric,
            seed=int(seed),
            threads=effective_n_jobs(self.n_jobs),
            **(self.build_params or {}),
        )
        check_query_params(type(index.algorithm), self.query_params or {})
        self.index_ = index
        self.n_samples_fit_ = len(index)

    def _neighbors(self, X: ArrayLike | None, count: int | None = None) -> tuple[Floats, Ids]:
        check_is_fitted(self, "index_")
        count = _check_count(self.n_neighbors if count is None else count)
        if count + (X is None) > self.n_samples_fit_:
            raise InputError(
                f"{count} neighbours{' besides the row itself' if X is None else ''} are needed, "
                f"but n_samples_fit = {self.n_samples_fit_}; lower n_neighbors"
            )
        if X is not None:
            return self._search(self.index_.as_queries(validate_data(self, X, reset=False)), count)
        distances, ids = self._search(self.index_.train.vectors, count + 1)
        itself = ids == np.arange(len(ids))[:, None]
        itself[:, -1] |= ~itself.any(axis=1)  # duplicates of a row may have crowded it out
        return distances[~itself].reshape(-1, count), ids[~itself].reshape(-1, count)

    def _search(self, queries: Vectors, count: int) -> tuple[Floats, Ids]:
        """`queries` are comparable with the index's vectors: it would centre them a second time."""
        algorithm, train, params = self.index_.algorithm, self.index_.train, self.query_params or {}
        check_query_params(type(algorithm), params)
        ids = algorithm.search(queries, count, **params).astype(np.intp)
        queries = self._weighted(queries)
        # scikit-learn has no way to say "no neighbour", so short answers are found exactly.
        if (short := (ids < 0).any(axis=1)).any():
            exact = ExactIndex(self._weighted(train.vectors), train.metric, train.threads)
            ids[short] = exact.search(queries[short], count)
        vectors, places = train.vectors, ids
        if hasattr(self, "feature_weights_"):
            used, places = np.unique(ids, return_inverse=True)
            vectors = self._weighted(vectors[used])
        distances = distances_to(vectors, queries, places, train.metric, train.threads)
        if metric_named(train.metric).is_distance:
            distances = np.maximum(distances, 0)  # rounding, which later steps would refuse
        if algorithm.learns_metric:
            return distances, ids
        order = np.lexsort((ids, distances))  # as a run orders them for its vote
        return np.take_along_axis(distances, order, 1), np.take_along_axis(ids, order, 1)

    def _weighted(self, vectors: Vectors) -> Vectors:
        """The vectors in the space where a learned metric is the plain one."""
        if not hasattr(self, "feature_weights_"):
            return vectors
        return (vectors * np.sqrt(self.feature_weights_)).astype(np.float32)


def _check_count(count: Any) -> int:
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"n_neighbors must be a whole number from 1 up, not {count!r}")
    return int(count)
