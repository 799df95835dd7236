"""True distances to training rows, wherever those are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids, Readable
from annbench.datasets.metrics import Metric


def true_distances(
    train: Readable, queries: Any, ids: Ids, metric: Metric, threads: int = 1
) -> NDArray[np.float64]:
    """Each query's distance to its `ids`, inf for -1. From a file, only those rows are read."""
    from annbench.kernels import distances_to  # loads Numba

    return distances_to(train, queries, ids, metric.name, threads)
