"""True distances, in float64."""

import math

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids, Vectors
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, frozen, prefetch_row
from annbench.kernels.simd.threads import in_slices
from annbench.plugin.protocol import METRICS, MetricName

EUCLIDEAN, COSINE, IP = (METRICS.index(name) for name in ("euclidean", "cosine", "ip"))


def distances_to(
    vectors: Vectors, queries: Vectors, ids: Ids, metric: MetricName, threads: int = 1
) -> NDArray[np.float64]:
    """Each query's distance to its `ids`: L2, 1 - cos or minus the dot product; inf for -1."""
    vectors, queries, ids = frozen(vectors), frozen(queries), np.array(ids, np.int64, order="C")
    if len(ids) != len(queries) or vectors.shape[1] != queries.shape[1]:
        raise ValueError("the vectors, queries and ids do not match in shape")
    if ids.max(initial=-1) >= len(vectors):
        raise ValueError("an id lies past the last vector")
    out, code = np.empty(ids.shape), METRICS.index(metric)
    in_slices(lambda s: _measure(code, vectors, queries[s], ids[s], out[s]), len(ids), threads)
    return out


@kernel
def _measure(metric: int, vectors: Array, queries: Array, ids: Array, out: Array) -> None:
    for query in range(len(ids)):
        for rank in range(ids.shape[1]):
            if rank + 1 < ids.shape[1]:
                prefetch_row(vectors, max(ids[query, rank + 1], 0))
            row = ids[query, rank]
            value = true_distance(metric, vectors[row], queries[query]) if row >= 0 else np.inf
            out[query, rank] = math.sqrt(value) if metric == EUCLIDEAN else value


@inline
def true_distance(metric: int, point: Array, query: Array) -> float:
    """As `distances_to`, but L2 stays squared. A zero vector has cosine 0 with everything."""
    total = 0.0
    if metric == EUCLIDEAN:
        for axis in range(len(point)):
            gap = np.float64(point[axis]) - np.float64(query[axis])
            total += gap * gap
        return total
    point_square = query_square = 0.0
    for axis in range(len(point)):
        a, b = np.float64(point[axis]), np.float64(query[axis])
        total += a * b
        point_square += a * a
        query_square += b * b
    if metric == IP:
        return -total
    lengths = math.sqrt(point_square * query_square)
    return 1.0 - total / lengths if lengths > 0 else 1.0


@inline
def unit_factor(vector: Array) -> float:
    """What to multiply by for length 1; a zero vector stays as it is."""
    square = 0.0
    for axis in range(len(vector)):
        square += np.float64(vector[axis]) * np.float64(vector[axis])
    return 1.0 / math.sqrt(square) if square > 0 else 1.0
