"""True distances to training rows, wherever those are."""

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids, Readable, Vectors
from annbench.datasets.metrics import Metric

FETCHED_VALUES = 2**22


def true_distances(
    train: Readable, queries: Vectors, ids: Ids, metric: Metric, threads: int = 1
) -> NDArray[np.float64]:
    """Each query's distance to its `ids`, inf for -1. From a file, only those rows are read."""
    from annbench.kernels import distances_to  # loads Numba

    if isinstance(train, np.ndarray):
        return distances_to(train, queries, ids, metric.name, threads)
    distances = np.empty(ids.shape)
    step = max(1, FETCHED_VALUES // (ids.shape[1] * train.shape[1]))
    for start in range(0, len(ids), step):
        part = slice(start, start + step)
        rows = train[np.maximum(ids[part], 0).ravel()]
        places = np.where(ids[part] < 0, -1, np.arange(len(rows)).reshape(-1, ids.shape[1]))
        distances[part] = distances_to(rows, queries[part], places, metric.name, threads)
    return distances
