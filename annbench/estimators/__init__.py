"""scikit-learn estimators over any algorithm. Those with scikit-learn's names stand in for its
own."""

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
