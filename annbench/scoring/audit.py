"""A second opinion on the truth, in plain float64 NumPy that shares no code with the kernels."""

import numpy as np

from annbench._util.arrays import Ids, Readable, Vectors
from annbench.datasets.metrics import Metric

AUDITED_QUERIES = 32
BLOCK_VALUES = 1 << 17
"""A block of rows this large stays in the processor's cache as float64."""


def audit(train: Readable, test: Vectors, truth: Ids, metric: Metric) -> bool:
    """Whether, for a sample of queries, no row left out is nearer than a row in `truth`.

    The sample is not seeded, so that what one audit misses, a later one may catch.
    """
    count = min(AUDITED_QUERIES, len(test))
    sample = np.random.default_rng().choice(len(test), count, replace=False)
    queries, claimed = metric.prepared(test[sample]), truth[sample]
    distances = np.array(
        [
            metric.distances(metric.prepared(train[ids]), query)
            for query, ids in zip(queries, claimed, strict=True)
        ]
    )
    farthest = distances.max(axis=1)
    last = claimed[np.arange(count), distances.argmax(axis=1)]
    limits = farthest - metric.rounding(train[last], test[sample], farthest)
    step = max(BLOCK_VALUES // max(train.shape[1], count), 256)
    for start in range(0, len(train), step):
        block = metric.prepared(train[start : start + step])
        suspects = metric.lower_bounds(block, queries) < limits[:, None]
        for query in np.flatnonzero(suspects.any(axis=1)):
            rows = np.flatnonzero(suspects[query])
            nearer = rows[metric.distances(block[rows], queries[query]) < limits[query]]
            if not np.isin(nearer + start, claimed[query]).all():
                return False
    return True
