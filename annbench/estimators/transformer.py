"""The neighbours graph, for the steps of a pipeline that take `metric="precomputed"`."""

import math
from typing import Any, Literal, Self

from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import type_of_target

from annbench.estimators.base import NeighborsEstimator, RandomState, check_choice
from annbench.plugin.protocol import Params
from annbench.plugin.registry import Choice

_TASKS = {"binary": "classification", "multiclass": "classification", "continuous": "regression"}


class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsEstimator):  # type: ignore[misc]
    """Rows become a sparse graph of their neighbours, as with `KNeighborsTransformer`."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: Literal["distance", "connectivity"] = "distance",
        algorithm: Choice = "brute-force",
        metric: str | None = None,
        p: float = 2,
        leaf_size: int = 30,
        metric_params: Params | None = None,
        build_params: Params | None = None,
        query_params: Params | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.mode = n_neighbors, mode
        self.algorithm, self.metric, self.p = algorithm, metric, p
        self.leaf_size, self.metric_params = leaf_size, metric_params
        self.build_params, self.query_params = build_params, query_params
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """`y` goes only to an algorithm that learns its metric, as one label for each row."""
        check_choice("mode", self.mode, "distance", "connectivity")
        learns = y is not None and self._algorithm_class().learns_metric
        task = _TASKS.get(type_of_target(y)) if learns else None
        self._build(self._validated(X), y if task else None, task)
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: ArrayLike) -> csr_matrix:
        """Distances take one more neighbour, since a training row is its own nearest."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class NearestNeighbors(NeighborsEstimator):
    """Search alone, as with scikit-learn's class of this name."""

    _most_features_kept = math.inf  # distances are all that it gives

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: Choice = "brute-force",
        metric: str | None = None,
        p: float = 2,
        leaf_size: int = 30,
        metric_params: Params | None = None,
        build_params: Params | None = None,
        query_params: Params | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.radius = n_neighbors, radius
        self.algorithm, self.metric, self.p = algorithm, metric, p
        self.leaf_size, self.metric_params = leaf_size, metric_params
        self.build_params, self.query_params = build_params, query_params
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        self._build(self._validated(X))
        return self
