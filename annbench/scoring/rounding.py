"""How far apart two float64 computations of one distance may lie."""

import numpy as np
from numpy.typing import NDArray

from annbench.algorithm import Metric
from annbench.arrays import Ids, Readable, Vectors


def arithmetic_error(
    train: Readable, queries: Vectors, ids: Ids, distances: NDArray[np.float64], metric: Metric
) -> NDArray[np.float64]:
    """A bound on the float64 rounding in each query's distance to its one row in `ids`."""
    size: NDArray[np.float64]
    if metric == "euclidean":
        size = distances
    elif metric == "cosine":
        size = np.ones_like(distances)
    else:
        size = np.einsum("ij,ij->i", np.abs(queries), np.abs(train[ids]), dtype=np.float64)
    return size * float(4 * (train.shape[1] + 16) * np.finfo(np.float64).eps)
