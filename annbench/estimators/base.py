"""What the estimators share: their parameters, the index and `kneighbors`."""

from numbers import Integral, Real
from typing import Any, Self, TypeAlias

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from annbench._util.arrays import Ids, Vectors, is_sparse
from annbench.api.build import build, find_algorithm
from annbench.datasets import Metric, metric_named
from annbench.errors import InputError, unknown
from annbench.kernels import ExactIndex, distances_to
from annbench.plugin.grids import check_query_params
from annbench.plugin.protocol import Algorithm, Params
from annbench.plugin.registry import Choice

Floats: TypeAlias = NDArray[np.float64]
RandomState: TypeAlias = int | np.random.RandomState | None

_SCIKIT_LEARNS = ("auto", "brute", "kd_tree", "ball_tree")
_FEW_DIMENSIONS = 8
_IDS_AT_ONCE = 2**22


def check_choice(name: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise unknown(name, str(value), choices)


class NeighborsEstimator(BaseEstimator):  # type: ignore[misc]
    """A subclass's `__init__` names every parameter, as scikit-learn requires."""

    n_neighbors: int
    algorithm: Choice
    metric: str | None
    # A pickle of 0.1.0 lacks these. `leaf_size` is accepted, and each algorithm chooses its own.
    p: float = 2
    leaf_size: int = 30
    metric_params: Params | None = None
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
        """Each feature's share of the learned distance, if one is learned. Units do not matter."""
        shares = self._learned_weights * self.index_.train.vectors.var(axis=0, dtype=np.float64)
        return np.asarray(shares / (shares.sum() or 1))

    @property
    def _learned_weights(self) -> Floats:
        return self.index_.algorithm.feature_weights  # type: ignore[attr-defined,no-any-return]

    @property
    def effective_metric_(self) -> str:
        return self.index_.train.metric

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.algorithm in (
            *_SCIKIT_LEARNS,
            "brute-force",
            "sklearn",
            "cosine-knn",
        )
        return tags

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

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> csr_matrix:
        """(len(X), n_samples_fit_), each row nearest first."""
        distances, ids = self._neighbors(X, n_neighbors)
        return self._graph(
            distances.ravel(), ids.ravel(), np.arange(0, ids.size + 1, ids.shape[1]), mode
        )

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """(distances, ids) within `radius`: an array for each query, always nearest first."""
        check_is_fitted(self, "index_")
        radius = getattr(self, "radius", 1.0) if radius is None else radius
        if not (isinstance(radius, Real) and float(radius) >= 0):
            raise InputError(f"radius must be a number from 0 up, not {radius!r}")
        queries = self._queries(X)
        found, waiting, count = np.empty((2, len(queries)), object), np.arange(len(queries)), 8
        while len(waiting):
            count, further = min(4 * count, self.n_samples_fit_), []
            for part in np.array_split(waiting, 1 + len(waiting) * count // _IDS_AT_ONCE):
                for query, distances, ids in zip(
                    part, *self._search(queries[part], count), strict=True
                ):
                    within = (distances <= radius) & ((ids != query) | (X is not None))
                    found[0, query], found[1, query] = distances[within], ids[within]
                    further += [query] * bool(
                        distances.max() <= radius and count < self.n_samples_fit_
                    )
            waiting = np.array(further, np.intp)
        return tuple(found) if return_distance else found[1]

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> csr_matrix:
        distances, ids = self.radius_neighbors(X, radius)
        return self._graph(
            np.concatenate(distances), np.concatenate(ids), np.cumsum([0, *map(len, ids)]), mode
        )

    def _graph(self, distances: Floats, ids: Ids, starts: Ids, mode: str) -> csr_matrix:
        check_choice("mode", mode, "distance", "connectivity")
        values = distances if mode == "distance" else np.ones(len(ids))
        return csr_matrix((values, ids, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    def _validated(self, X: ArrayLike, y: Any = "no_validation", **checks: Any) -> Any:
        return validate_data(self, X, y, accept_sparse="csr", **checks)

    def _algorithm_class(self) -> type[Algorithm]:
        """scikit-learn's algorithms are all exact, so the quickest exact one stands for them."""
        if self.algorithm not in _SCIKIT_LEARNS:
            return find_algorithm(self.algorithm)
        return find_algorithm("brute-force")

    def _metric(self) -> Metric:
        params = {"p": self.p, **(self.metric_params or {})}
        if len(params) > 1:
            raise InputError(f"metric_params takes only p, not {self.metric_params}")
        if self.metric not in (None, "minkowski"):
            return metric_named(self.metric)
        if params["p"] not in (1, 2):
            raise InputError(f"minkowski takes p of 1 or 2, not {params['p']!r}")
        default = self._algorithm_class().metrics[0] if self.metric is None else "euclidean"
        return metric_named("manhattan" if params["p"] == 1 else default)

    def _queries(self, X: ArrayLike | None) -> Any:
        if X is not None:
            return self.index_.as_queries(self._validated(X, reset=False))
        return self._metric().as_queries(self.index_.train.vectors)

    def _build(
        self, vectors: Any, labels: NDArray[Any] | None = None, task: str | None = None
    ) -> None:
        _check_count(self.n_neighbors)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        kind, metric = self._algorithm_class(), self._metric()
        if (
            self.algorithm in _SCIKIT_LEARNS
            and vectors.shape[1] <= _FEW_DIMENSIONS
            and not is_sparse(vectors)
        ):
            kind = tree if metric.name in (tree := find_algorithm("kd-tree")).metrics else kind
        index = build(
            kind,
            vectors,
            labels,
            metric.name,
            task=task,
            seed=int(seed),
            threads=effective_n_jobs(self.n_jobs),
            params=self.build_params,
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
            return self._search(self._queries(X), count)
        distances, ids = self._search(self._queries(None), count + 1)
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
        if hasattr(self, "_learned_weights"):
            used, places = np.unique(ids, return_inverse=True)
            vectors = self._weighted(vectors[used])
        distances = distances_to(vectors, queries, places, train.metric, train.threads)
        if metric_named(train.metric).is_distance:
            distances = np.maximum(distances, 0)  # rounding, which later steps would refuse
        if train.metric == "hamming" and self.n_features_in_ != train.vectors.shape[1]:
            distances /= self.n_features_in_  # scikit-learn's is a share of the features
        if algorithm.learns_metric:
            return distances, ids
        order = np.lexsort((ids, distances))  # as a run orders them for its vote
        return np.take_along_axis(distances, order, 1), np.take_along_axis(ids, order, 1)

    def _weighted(self, vectors: Vectors) -> Vectors:
        """The vectors in the space where a learned metric is the plain one."""
        if not hasattr(self, "_learned_weights"):
            return vectors
        return (vectors * np.sqrt(self._learned_weights)).astype(np.float32)


def _check_count(count: Any) -> int:
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"n_neighbors must be a whole number from 1 up, not {count!r}")
    return int(count)
