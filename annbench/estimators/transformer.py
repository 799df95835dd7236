"""The neighbours graph, for the steps of a pipeline that take `metric="precomputed"`."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import validate_data

from annbench.api.index import find_algorithm
from annbench.estimators.base import NeighborsEstimator, RandomState, check_choice
from annbench.plugin.protocol import MetricName, Params
from annbench.plugin.registry import Choice


class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsEstimator):  # type: ignore[misc]
    """Rows become a sparse graph of their neighbours, as with `KNeighborsTransformer`."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: Literal["distance", "connectivity"] = "distance",
        algorithm: Choice = "brute-force",
        metric: MetricName | None = None,
        build_params: Params | None = None,
        query_params: Params | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.mode = n_neighbors, mode
        self.algorithm, self.metric = algorithm, metric
        self.build_params, self.query_params = build_params, query_params
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Only an algorithm that learns its metric is given `y`, and only if it holds classes."""
        check_choice("mode", self.mode, "distance", "connectivity")
        learns = y is not None and find_algorithm(self.algorithm).learns_metric
        labels = y if learns and type_of_target(y) in ("binary", "multiclass") else None
        self._build(validate_data(self, X), labels)
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: ArrayLike) -> csr_matrix:
        """(len(X), n_samples_fit_), each row nearest first.

        Distances take one more neighbour, since a training row is its own nearest.
        """
        with_distances = self.mode == "distance"
        distances, ids = self._neighbors(X, self.n_neighbors + with_distances)
        values = distances.ravel() if with_distances else np.ones(ids.size)
        starts = np.arange(0, ids.size + 1, ids.shape[1])
        return csr_matrix((values, ids.ravel(), starts), shape=(len(ids), self.n_samples_fit_))
