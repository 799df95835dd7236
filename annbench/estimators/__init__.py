"""scikit-learn estimators over any algorithm."""

from annbench.estimators.predictors import NeighborsClassifier, NeighborsRegressor
from annbench.estimators.transformer import NeighborsTransformer

__all__ = ["NeighborsClassifier", "NeighborsRegressor", "NeighborsTransformer"]
