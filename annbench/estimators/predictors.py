"""The classifier and the regressor."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from annbench._util.arrays import Ids
from annbench.api.index import find_algorithm
from annbench.datasets import metric_named
from annbench.errors import InputError
from annbench.estimators.base import Floats, NeighborsEstimator, RandomState, check_choice
from annbench.plugin.protocol import MetricName, Params
from annbench.plugin.registry import Choice
from annbench.scoring import Ties, vote

Weights = Literal["uniform", "distance"]


class _Predictor(NeighborsEstimator):
    weights: Weights

    def _check_weights(self) -> None:
        check_choice("weights", self.weights, "uniform", "distance")
        metric = metric_named(self.metric or find_algorithm(self.algorithm).metrics[0])
        if self.weights == "distance" and not metric.is_distance:
            raise InputError(f"weights='distance' needs a distance, which {metric} is not")

    def _weighed_neighbors(self, X: ArrayLike | None) -> tuple[Floats, Ids]:
        """Each neighbour's weight, and its id."""
        distances, ids = self._neighbors(X)
        if self.weights == "uniform":
            return np.ones_like(distances), ids
        # Rows that the query coincides with take all the weight.
        same = distances <= 0
        inverse = 1 / np.where(same, 1, distances)
        return np.where(same.any(axis=1, keepdims=True), same, inverse), ids


class NeighborsClassifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    """k-NN classification by any algorithm, with the benchmark's vote."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        algorithm: Choice = "brute-force",
        metric: MetricName | None = None,
        build_params: Params | None = None,
        query_params: Params | None = None,
        weights: Weights = "uniform",
        ties: Ties = "nearest",
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.weights, self.ties = n_neighbors, weights, ties
        self.algorithm, self.metric = algorithm, metric
        self.build_params, self.query_params = build_params, query_params
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_weights()
        check_choice("ties", self.ties, "nearest", "lowest-label")
        vectors, targets = validate_data(self, X, y)
        check_classification_targets(targets)
        self.classes_, self._labels = np.unique(targets, return_inverse=True)
        self._build(vectors, self._labels)
        return self

    def predict(self, X: ArrayLike | None) -> NDArray[Any]:
        if self.weights == "uniform":
            winners = vote(self._neighbors(X)[1], self._labels, self.ties)
        else:
            winners = self.predict_proba(X).argmax(axis=1)
        predicted: NDArray[Any] = self.classes_[winners]
        return predicted

    def predict_proba(self, X: ArrayLike | None) -> Floats:
        """(len(X), len(classes_)): each class's share of the vote."""
        weights, ids = self._weighed_neighbors(X)
        rows = np.arange(len(ids))
        shares = np.zeros((len(ids), len(self.classes_)))
        np.add.at(shares, (rows[:, None], self._labels[ids]), weights)
        shares /= shares.sum(axis=1, keepdims=True)
        if self.weights == "uniform":
            # The winner of a tie gains one rounding step, so that argmax agrees with predict.
            winners = vote(ids, self._labels, self.ties)
            tied = shares.argmax(axis=1) != winners
            shares[tied, winners[tied]] = np.nextafter(shares[tied, winners[tied]], 1)
        return shares


class NeighborsRegressor(MultiOutputMixin, RegressorMixin, _Predictor):  # type: ignore[misc]
    """k-NN regression by any algorithm: the mean of the neighbours' targets."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        algorithm: Choice = "brute-force",
        metric: MetricName | None = None,
        build_params: Params | None = None,
        query_params: Params | None = None,
        weights: Weights = "uniform",
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.weights = n_neighbors, weights
        self.algorithm, self.metric = algorithm, metric
        self.build_params, self.query_params = build_params, query_params
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_weights()
        vectors, targets = validate_data(self, X, y, multi_output=True, y_numeric=True)
        self._targets = np.array(targets, dtype=np.float64)
        self._build(vectors)
        return self

    def predict(self, X: ArrayLike | None) -> Floats:
        weights, ids = self._weighed_neighbors(X)
        shares = weights / weights.sum(axis=1, keepdims=True)
        predicted: Floats = np.einsum("qk,qk...->q...", shares, self._targets[ids])
        return predicted
