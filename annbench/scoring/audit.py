"""A second opinion on the truth, in plain float64 NumPy that shares no code with the kernels."""

import numpy as np
from numpy.typing import NDArray

from annbench.algorithm import Metric
from annbench.arrays import Ids, Readable, Vectors
from annbench.scoring.rounding import arithmetic_error

AUDITED_QUERIES = 32
BLOCK_VALUES = 1 << 17
"""A block of rows this large stays in the processor's cache as float64."""

Floats = NDArray[np.float64]


def audit(train: Readable, test: Vectors, truth: Ids, metric: Metric) -> bool:
    """Whether, for a sample of queries, no row left out is nearer than a row in `truth`.

    The sample is not seeded, so that what one audit misses, a later one may catch.
    """
    count = min(AUDITED_QUERIES, len(test))
    sample = np.random.default_rng().choice(len(test), count, replace=False)
    queries, claimed = _prepared(test[sample], metric), truth[sample]
    distances = np.array(
        [
            _distances(_prepared(train[ids], metric), query, metric)
            for query, ids in zip(queries, claimed, strict=True)
        ]
    )
    farthest = distances.max(axis=1)
    last = claimed[np.arange(count), distances.argmax(axis=1)]
    limits = farthest - arithmetic_error(train, test[sample], last, farthest, metric)
    step = max(BLOCK_VALUES // train.shape[1], 1)
    origin = np.median(queries, axis=0)
    for start in range(0, len(train), step):
        block = _prepared(train[start : start + step], metric)
        suspects = _may_be_nearer(block, queries, limits, origin, metric)
        for query in np.flatnonzero(suspects.any(axis=1)):
            rows = np.flatnonzero(suspects[query])
            nearer = rows[_distances(block[rows], queries[query], metric) < limits[query]]
            if not np.isin(nearer + start, claimed[query]).all():
                return False
    return True


def _prepared(vectors: Vectors, metric: Metric) -> Floats:
    wide = vectors.astype(np.float64)
    if metric == "cosine":
        lengths = np.sqrt(np.einsum("ij,ij->i", wide, wide))
        wide /= np.where(lengths > 0, lengths, 1)[:, None]
    return wide


def _distances(rows: Floats, query: Floats, metric: Metric) -> Floats:
    distances: Floats
    if metric == "euclidean":
        distances = np.linalg.norm(rows - query, axis=1)
    else:
        distances = (metric == "cosine") - rows @ query
    return distances


def _may_be_nearer(
    block: Floats, queries: Floats, limits: Floats, origin: Floats, metric: Metric
) -> NDArray[np.bool_]:
    """(queries, rows): one matrix product rules out nearly every pair."""
    if metric != "euclidean":
        return queries @ block.T > ((metric == "cosine") - limits)[:, None]
    block, queries = block - origin, queries - origin
    # |x|^2 - 2 q.x + |q|^2 cancels, so the squares are shrunk by more than its rounding.
    shrink = 1 - 1e-9
    squares = -2 * queries @ block.T
    squares += shrink * np.einsum("ij,ij->i", block, block)
    allowed = limits**2 - shrink * np.einsum("ij,ij->i", queries, queries)
    suspects: NDArray[np.bool_] = squares < allowed[:, None]
    return suspects
