"""What the estimators share: their parameters, the index and `kneighbors`."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from annbench._util.arrays import Ids, is_sparse
from annbench.api.algorithms import find_algorithm
from annbench.api.build import build
from annbench.errors import InputError, unknown
from annbench.estimators.searching import Neighbors, Searching, are_equal
from annbench.estimators.spaces import PRECOMPUTED, Floats, Hamming, Rows, Space, space_named
from annbench.plugin.grids import check_query_params
from annbench.plugin.protocol import Algorithm, Params
from annbench.plugin.registry import Choice

type RandomState = int | np.random.RandomState | None

_SCIKIT_LEARNS = ("auto", "brute", "kd_tree", "ball_tree")
_FEW_DIMENSIONS = 8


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

    _most_features_kept: float = 32
    """Rows of up to so many features are also kept as given, where float32 would round them."""
    _given_rows: Rows | None = None
    _precomputed: Any = None
    """scikit-learn's own estimator, which has only to sort the distances that it is given."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """One that 0.2.0 or 0.1.0 fitted has no space, and answers as it did."""
        super().__setstate__(state)
        if "index_" in state and "_space" not in state:
            train = self.index_.train
            self._space = Space(train.metric, train.metric)
            if train.metric == "hamming" and self.n_features_in_ != train.vectors.shape[1]:
                self._space = Hamming(self.n_features_in_)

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
        weights = self.index_.algorithm.feature_weights  # type: ignore[attr-defined]
        shares = weights * self.index_.train.vectors.var(axis=0, dtype=np.float64)
        return np.asarray(shares / (shares.sum() or 1))

    @property
    def effective_metric_(self) -> str:
        return PRECOMPUTED if self._precomputed else self._space.name

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.algorithm in (
            *_SCIKIT_LEARNS,
            "brute-force",
            "sklearn",
            "cosine-knn",
        )
        if self.metric == PRECOMPUTED:  # so that cross-validation cuts the columns too
            tags.input_tags.pairwise = True
            tags.input_tags.positive_only = True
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
        check_is_fitted(self, "n_samples_fit_")
        radius = getattr(self, "radius", 1.0) if radius is None else radius
        if not (isinstance(radius, Real) and float(radius) >= 0):
            raise InputError(f"radius must be a number from 0 up, not {radius!r}")
        given = None if X is None else self._validated(X, reset=False)
        if self._precomputed:
            found = Neighbors(*self._precomputed.radius_neighbors(given, radius, sort_results=True))
        else:
            searching = self._searching()
            found = searching.within(searching.queries(given), float(radius))
        return tuple(found) if return_distance else found.ids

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

    def _new_space(self) -> Space:
        params = {"p": self.p, **(self.metric_params or {})}
        if len(params) > 1:
            raise InputError(f"metric_params takes only p, not {self.metric_params}")
        if self.metric not in (None, "minkowski"):
            return space_named(self.metric)
        if params["p"] not in (1, 2):
            raise InputError(f"minkowski takes p of 1 or 2, not {params['p']!r}")
        default = self._algorithm_class().metrics[0] if self.metric is None else "euclidean"
        return space_named("manhattan" if params["p"] == 1 else default)

    def _build(
        self, vectors: Any, labels: NDArray[Any] | None = None, task: str | None = None
    ) -> None:
        _check_count(self.n_neighbors)
        self._precomputed = None
        if self.metric == PRECOMPUTED:
            self._precomputed = neighbors.NearestNeighbors(metric=PRECOMPUTED).fit(vectors)
            self.n_samples_fit_ = vectors.shape[0]
            return
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        space = self._new_space()
        rows = space.fit(vectors)
        index = build(
            self._algorithm_for(rows, space),
            rows,
            labels,
            space.metric,
            task=task,
            seed=int(seed),
            threads=effective_n_jobs(self.n_jobs),
            params=self.build_params,
        )
        check_query_params(type(index.algorithm), self.query_params or {})
        self.index_ = index
        self.n_samples_fit_ = len(index)
        self._space = space
        self._given_rows = self._rows_to_keep(vectors)

    def _algorithm_for(self, rows: Rows, space: Space) -> type[Algorithm]:
        is_narrow = rows.shape[1] <= _FEW_DIMENSIONS and not is_sparse(rows)
        if self.algorithm in _SCIKIT_LEARNS and is_narrow:
            tree = find_algorithm("kd-tree")
            if space.metric in tree.metrics:
                return tree
        return self._algorithm_class()

    def _rows_to_keep(self, given: Rows) -> Rows | None:
        if not self._space.is_remeasured or self.index_.algorithm.learns_metric:
            return None
        if are_equal(given, self.index_.train.vectors):
            return self.index_.train.vectors
        return given.copy() if given.shape[1] <= self._most_features_kept else None

    def _searching(self) -> Searching:
        return Searching(self.index_, self._space, self._given_rows, self.query_params or {})

    def _neighbors(
        self, X: ArrayLike | None, count: int | None = None, remeasure: bool = True
    ) -> Neighbors:
        check_is_fitted(self, "n_samples_fit_")
        count = _check_count(self.n_neighbors if count is None else count)
        if count + (X is None) > self.n_samples_fit_:
            raise InputError(
                f"{count} neighbours{' besides the row itself' if X is None else ''} are needed, "
                f"but n_samples_fit = {self.n_samples_fit_}; lower n_neighbors"
            )
        given = None if X is None else self._validated(X, reset=False)
        if self._precomputed:
            return Neighbors(*self._precomputed.kneighbors(given, count))
        searching = self._searching()
        return searching.nearest(searching.queries(given), count, remeasure)


def _check_count(count: Any) -> int:
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"n_neighbors must be a whole number from 1 up, not {count!r}")
    return int(count)
