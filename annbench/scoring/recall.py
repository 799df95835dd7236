"""Which returned points count as true neighbours."""

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids, Readable, Vectors
from annbench.datasets.metrics import Metric
from annbench.scoring.distances import true_distances

# Rounding the data to float32, as rescaling it does, moves a distance by about this share.
STORAGE_ROUNDING = 8 * float(np.finfo(np.float32).eps)
# Where all points are almost equally far, that would forgive any answer. So it is capped at
# this share of the gap between the k-th neighbour and a typical point.
SHARE_OF_GAP = 1e-3
TYPICAL_POINTS = 5


def hit_radius(
    train: Readable, queries: Vectors, truth: Ids, metric: Metric, threads: int = 1
) -> NDArray[np.float64]:
    """Per query, the greatest distance at which a point is as near as the true k-th."""
    last = truth[:, -1]
    spread = np.linspace(0, len(train) - 1, TYPICAL_POINTS).astype(np.int32)
    probes = np.column_stack([last, np.tile(spread, (len(queries), 1))]).astype(np.int32)
    distances = true_distances(train, queries, probes, metric, threads)
    kth = distances[:, 0]
    gap = np.maximum(np.median(distances[:, 1:], axis=1) - kth, 0)
    storage = np.minimum(STORAGE_ROUNDING * np.abs(kth), SHARE_OF_GAP * gap)
    return np.asarray(kth + storage + metric.rounding(train[last], queries, kth))
