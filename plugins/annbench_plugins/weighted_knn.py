"""`weighted-knn`: exact search under one learned, non-negative weight per feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import annbench
from annbench.errors import unknown
from annbench.kernels.indexes.exact import ExactIndex
from annbench.kernels.search.effort import whole_number
from annbench.kernels.simd.threads import blas_threads
from annbench_plugins.built_in import BuiltIn
from annbench_plugins.weight_rules import Weighing, gradient_weights, logistic_weights

_NO_LABELS = "it learns its weights from labels, and the data has none"
_DEFAULTS = {"gradient": (0.06, 60), "logistic": (0.01, 25)}  # learning rate, iterations


class WeightedKnn(BuiltIn):
    """k-NN under `sqrt(sum(w * (a - b)**2))`, with `w` learned from the labels."""

    name = "weighted-knn"
    reentrant = True
    groups = ("core",)
    learns_metric = True
    build_grid = {"rule": tuple(_DEFAULTS)}

    def __init__(
        self,
        train: annbench.TrainingSet,
        rule: str = "gradient",
        learning_rate: float | None = None,
        iterations: int | None = None,
        neighbours: int = 5,
        weights: Sequence[float] | None = None,
    ) -> None:
        """With `weights`, nothing is learned."""
        labels = train.targets if train.labels is None else train.labels
        if labels is None and weights is None:
            raise annbench.InputError(f"{self.name}: {_NO_LABELS}")
        if rule not in _DEFAULTS:
            raise unknown("rule", str(rule), _DEFAULTS)
        rate: Any = _DEFAULTS[rule][0] if learning_rate is None else learning_rate
        if not (isinstance(rate, int | float | np.number) and 0 < rate < np.inf):
            raise annbench.InputError(f"learning_rate must be a positive number, not {rate!r}")
        steps = _DEFAULTS[rule][1] if iterations is None else iterations
        rate, steps = float(rate), whole_number("iterations", steps, least=0)
        with blas_threads(train.threads):
            if weights is not None or labels is None:
                found = np.asarray(weights, np.float64)
                if (
                    found.shape != train.vectors.shape[1:]
                    or not (np.isfinite(found) & (found >= 0)).all()
                ):
                    raise annbench.InputError(
                        "weights must be one number from 0 up for each feature"
                    )
            elif rule == "gradient":
                found = gradient_weights(train.vectors, labels, rate, steps, train.seed)
            elif train.labels is None:
                raise annbench.InputError("the logistic rule needs classes, not a numeric target")
            else:
                k = whole_number("neighbours", neighbours)
                found = logistic_weights(train.vectors, labels, rate, steps, k, train.seed)
        self.feature_weights = found
        self._weigh = Weighing(found, train.vectors)
        self._index = ExactIndex(self._weigh(train.vectors), "euclidean", train.threads)

    def describe(self) -> dict[str, object]:
        return self._index.describe()

    def search(self, queries: annbench.Vectors, k: int) -> annbench.Ids:
        return self._index.search(self._weigh(queries), k)

    @classmethod
    def build_grid_for(cls, problem: annbench.Problem) -> annbench.Grid:
        return {"rule": ("gradient",)} if problem.has_targets else cls.build_grid

    @classmethod
    def skip_reason(cls, problem: annbench.Problem) -> str | None:
        return None if problem.labelled or problem.has_targets else _NO_LABELS


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [WeightedKnn]
