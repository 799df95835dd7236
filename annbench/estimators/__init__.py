"""scikit-learn estimators over any algorithm. Some stand in for those of the same name."""

from annbench.estimators.predictors import (
    KNeighborsClassifier,
    NeighborsClassifier,
    NeighborsRegressor,
)
from annbench.estimators.transformer import NearestNeighbors, NeighborsTransformer

KNeighborsRegressor, KNeighborsTransformer = NeighborsRegressor, NeighborsTransformer

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "NeighborsClassifier",
    "NeighborsRegressor",
    "NeighborsTransformer",
]
