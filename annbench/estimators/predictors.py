"""The classifier and the regressor."""

from collections.abc import Callable
from functools import partialmethod
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from annbench._util.arrays import Ids, is_sparse
from annbench.datasets import metric_named
from annbench.errors import InputError
from annbench.estimators.base import NeighborsEstimator, RandomState, check_choice
from annbench.estimators.spaces import PRECOMPUTED, Floats
from annbench.plugin.protocol import Params
from annbench.plugin.registry import Choice
from annbench.scoring import Ties, vote
from annbench.scoring.voting import by_distance, mean_target

Weights = Literal["uniform", "distance"] | Callable[[Floats], ArrayLike] | None


class _Predictor(MultiOutputMixin, NeighborsEstimator):  # type: ignore[misc]
    weights: Weights

    def _check_weights(self) -> None:
        if not callable(self.weights):
            check_choice("weights", self.weights or "uniform", "uniform", "distance")
        if self.weights == "distance" and self.metric != PRECOMPUTED:
            metric = metric_named(self._new_space().metric)
            if not metric.is_distance:
                raise InputError(f"weights='distance' needs a distance, which {metric} is not")

    def _weighed_neighbors(self, X: ArrayLike | None) -> tuple[Floats | None, Ids]:
        """Each neighbour's weight, unless all count alike, and its id."""
        # By the index's own distances, as in a run, so that the model scores what the run said.
        distances, ids = self._neighbors(X, remeasure=False)
        if not callable(self.weights):
            return by_distance(distances) if self.weights == "distance" else None, ids
        weights = np.asarray(self.weights(distances), np.float64)
        if weights.shape != ids.shape or not (
            np.isfinite(weights).all() and weights.any(axis=1).all()
        ):
            raise InputError(
                "weights must give a finite number for each distance, and not only 0 for a query"
            )
        return weights, ids


class NeighborsClassifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    """k-NN classification by any algorithm, with the benchmark's vote."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        algorithm: Choice = "brute-force",
        metric: str | None = None,
        p: float = 2,
        leaf_size: int = 30,
        metric_params: Params | None = None,
        build_params: Params | None = None,
        query_params: Params | None = None,
        weights: Weights = "uniform",
        ties: Ties = "nearest",
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.weights, self.ties = n_neighbors, weights, ties
        self.algorithm, self.metric, self.p = algorithm, metric, p
        self.leaf_size, self.metric_params = leaf_size, metric_params
        self.build_params, self.query_params = build_params, query_params
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_weights()
        check_choice("ties", self.ties, "nearest", "lowest-label")
        vectors, targets = self._validated(X, y, multi_output=True)
        if is_sparse(targets):
            targets = targets.toarray()
        if targets.shape[1:] == (1,):
            targets = column_or_1d(targets, warn=True)
        check_classification_targets(targets)
        outputs = [
            np.unique(own, return_inverse=True) for own in targets.reshape(len(targets), -1).T
        ]
        classes, numbers = map(list, zip(*outputs, strict=True))
        self.classes_: Any
        self._labels: NDArray[Any]
        self.classes_, self._labels = (
            (classes[0], numbers[0]) if targets.ndim == 1 else (classes, np.column_stack(numbers))
        )
        self._build(vectors, numbers[0], "classification")
        return self

    def predict(self, X: ArrayLike | None) -> NDArray[Any]:
        weights, ids = self._weighed_neighbors(X)
        outputs = [
            classes[vote(ids, labels, self.ties, weights)] for classes, labels in self._outputs()
        ]
        return outputs[0] if self._labels.ndim == 1 else np.column_stack(outputs)

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """(len(X), len(classes_)): each class's share of the vote. For several outputs, a list."""
        weights, ids = self._weighed_neighbors(X)
        rows, outputs = np.arange(len(ids)), []
        for classes, labels in self._outputs():
            shares = np.zeros((len(ids), len(classes)))
            np.add.at(shares, (rows[:, None], labels[ids]), 1.0 if weights is None else weights)
            shares /= shares.sum(axis=1, keepdims=True)
            # The winner of a tie gains one rounding step, so that argmax agrees with predict.
            winners = vote(ids, labels, self.ties, weights)
            tied = shares.argmax(axis=1) != winners
            shares[tied, winners[tied]] = np.nextafter(shares[tied, winners[tied]], 1)
            outputs.append(shares)
        return outputs[0] if self._labels.ndim == 1 else outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _outputs(self) -> list[tuple[Any, Any]]:
        if self._labels.ndim == 1:
            return [(self.classes_, self._labels)]
        return list(zip(self.classes_, self._labels.T, strict=True))


class KNeighborsClassifier(NeighborsClassifier):
    """The same, but a tied vote goes to the first class, as in scikit-learn."""

    __init__ = partialmethod(NeighborsClassifier.__init__, ties="lowest-label")


class NeighborsRegressor(RegressorMixin, _Predictor):  # type: ignore[misc]
    """k-NN regression by any algorithm: the mean of the neighbours' targets."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        algorithm: Choice = "brute-force",
        metric: str | None = None,
        p: float = 2,
        leaf_size: int = 30,
        metric_params: Params | None = None,
        build_params: Params | None = None,
        query_params: Params | None = None,
        weights: Weights = "uniform",
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.weights = n_neighbors, weights
        self.algorithm, self.metric, self.p = algorithm, metric, p
        self.leaf_size, self.metric_params = leaf_size, metric_params
        self.build_params, self.query_params = build_params, query_params
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_weights()
        vectors, targets = self._validated(X, y, multi_output=True, y_numeric=True)
        self._targets = np.array(targets, dtype=np.float64)
        self._build(vectors, self._targets.reshape(len(targets), -1)[:, 0], "regression")
        return self

    def predict(self, X: ArrayLike | None) -> Floats:
        weights, ids = self._weighed_neighbors(X)
        return mean_target(ids, self._targets, weights)
