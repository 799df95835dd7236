"""The metrics, each with a reference distance in plain float64 NumPy."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from annbench.errors import unknown
from annbench.plugin.protocol import METRICS, MetricName

Floats: TypeAlias = NDArray[np.float64]


class Metric:
    """Its methods take rows that are `prepared`. Lower is nearer."""

    name: MetricName
    aliases: tuple[str, ...] = ()
    """What other benchmarks call it."""
    needs_length = False
    """A zero vector has no distance to anything."""
    ignores_shift = False
    """Moving all vectors alike changes no distance."""
    is_distance = True
    """It is never negative, and 0 between equal vectors."""

    def __str__(self) -> str:
        return self.name

    def prepared(self, rows: NDArray[Any]) -> Floats:
        return rows.astype(np.float64)

    def distances(self, rows: Floats, query: Floats) -> Floats:
        raise NotImplementedError

    def lower_bounds(self, rows: Floats, queries: Floats) -> Floats:
        """(queries, rows): the distances, or a little less, by one matrix product."""
        return self.distances(rows, queries.T).T

    def rounding(self, rows: NDArray[Any], queries: NDArray[Any], distances: Floats) -> Floats:
        """How far apart two float64 computations of each query's distance to its row may lie."""
        size = self._magnitude(rows, queries, distances)
        return size * float(4 * (queries.shape[1] + 16) * np.finfo(np.float64).eps)

    def _magnitude(self, rows: NDArray[Any], queries: NDArray[Any], distances: Floats) -> Floats:
        return distances


class Euclidean(Metric):
    name, aliases, ignores_shift = "euclidean", ("l2",), True

    def distances(self, rows: Floats, query: Floats) -> Floats:
        return np.asarray(np.linalg.norm(rows - query, axis=1))

    def lower_bounds(self, rows: Floats, queries: Floats) -> Floats:
        origin = np.median(queries[:33], axis=0)
        rows, queries = rows - origin, queries - origin
        # |x|^2 - 2 q.x + |q|^2 cancels, so the squares are shrunk by more than its rounding.
        shrink = 1 - 4 * (rows.shape[1] + 16) * np.finfo(np.float64).eps
        squares = -2 * queries @ rows.T
        squares += shrink * np.einsum("ij,ij->i", rows, rows)
        squares += shrink * np.einsum("ij,ij->i", queries, queries)[:, None]
        return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))


class Cosine(Metric):
    name, aliases, needs_length = "cosine", ("angular", "normalized"), True

    def prepared(self, rows: NDArray[Any]) -> Floats:
        wide = super().prepared(rows)
        lengths = np.sqrt(np.einsum("ij,ij->i", wide, wide))
        wide /= np.where(lengths > 0, lengths, 1)[:, None]
        return wide

    def distances(self, rows: Floats, query: Floats) -> Floats:
        return 1 - rows @ query

    def _magnitude(self, rows: NDArray[Any], queries: NDArray[Any], distances: Floats) -> Floats:
        return np.ones_like(distances)


class InnerProduct(Metric):
    name, aliases, is_distance = "ip", ("dot",), False

    def distances(self, rows: Floats, query: Floats) -> Floats:
        return -(rows @ query)

    def _magnitude(self, rows: NDArray[Any], queries: NDArray[Any], distances: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", np.abs(queries), np.abs(rows), dtype=np.float64))


BY_NAME = {
    name: metric
    for metric in (Euclidean(), Cosine(), InnerProduct())
    for name in (metric.name, *metric.aliases)
}


def metric_named(name: object) -> Metric:
    if str(name).lower() not in BY_NAME:
        raise unknown("metric", str(name), METRICS)
    return BY_NAME[str(name).lower()]
