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

TARGETS = (0.9, 0.95, 0.99)
"""The recalls that sweeps close in on, and at which reports compare."""


def hit_radius(
    train: Readable, queries: Vectors, truth: Ids, metric: Metric, threads: int = 1
) -> NDArray[np.float64]:
    """Per query, the greatest distance at which a point is as near as the true k-th."""
    distances = true_distances(train, queries, truth, metric, threads)
    typical = typical_distances(train, queries, metric, threads)
    return hit_radii(train, queries, truth, distances, typical, metric)[:, -1]


def typical_distances(
    train: Readable, queries: Vectors, metric: Metric, threads: int
) -> NDArray[np.float64]:
    spread = np.linspace(0, len(train) - 1, TYPICAL_POINTS).astype(np.int32)
    distances = true_distances(train, queries, np.tile(spread, (len(queries), 1)), metric, threads)
    return np.asarray(np.median(distances, axis=1))


def hit_radii(
    train: Readable,
    queries: Vectors,
    truth: Ids,
    distances: NDArray[np.float64],
    typical: NDArray[np.float64],
    metric: Metric,
) -> NDArray[np.float64]:
    """As `hit_radius`, for every k. Past a query's last true neighbour, that one's stands."""
    kth = np.where(truth < 0, 0, distances)
    storage = np.minimum(
        STORAGE_ROUNDING * np.abs(kth), SHARE_OF_GAP * np.maximum(typical[:, None] - kth, 0)
    )
    if metric.is_distance:
        rounding = metric.rounding(queries, queries, kth)
    else:  # it depends on the rows, of which the nearest are the longest
        rounding = metric.rounding(train[np.maximum(truth[:, 0], 0)], queries, kth)[:, None]
    radii = np.where(truth < 0, -np.inf, kth + storage + rounding)
    return np.where(truth < 0, radii.max(axis=1, keepdims=True), radii)
