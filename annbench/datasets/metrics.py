"""The metrics, each with a reference distance in plain float64 NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Vectors, widened
from annbench.errors import unknown
from annbench.plugin.protocol import METRICS, MetricName, VectorType

type Floats = NDArray[np.float64]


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
    needs: tuple[VectorType, ...] = ()
    """The types of vectors that it is defined on, if those are not numbers."""
    takes_sparse = True

    def as_queries(self, rows: Vectors) -> Vectors:
        """Rows in the form that queries take: float32, unless they are bits or sets."""
        return rows if self.needs else widened(rows)

    def __str__(self) -> str:
        return self.name

    def prepared(self, rows: NDArray[Any]) -> Floats:
        return rows.astype(np.float64)

    def distances(self, rows: Floats, query: Floats) -> Floats:
        raise NotImplementedError

    def lower_bounds(self, rows: Floats, queries: Floats) -> Floats:
        """(queries, rows): the distances, or a little less, by one matrix product."""
        return self.distances(rows, queries.T).T

    def from_products(self, products: Floats, rows: Floats, queries: Floats) -> Floats:
        """For sparse rows: (queries, rows) distances, given both sides' squared lengths."""
        raise NotImplementedError

    def rounding(self, rows: NDArray[Any], queries: NDArray[Any], distances: Floats) -> Floats:
        """How far apart two float64 computations of each query's distance to its row may lie."""
        size, terms = self._magnitude(rows, queries, distances), min(queries.shape[1], 2**16)
        return size * float(4 * (terms + 16) * np.finfo(np.float64).eps)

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

    def from_products(self, products: Floats, rows: Floats, queries: Floats) -> Floats:
        return np.asarray(np.sqrt(np.maximum(rows + queries - 2 * products, 0)))


class Cosine(Metric):
    name, aliases, needs_length = "cosine", ("angular", "normalized"), True

    def prepared(self, rows: NDArray[Any]) -> Floats:
        wide = super().prepared(rows)
        lengths = np.sqrt(np.einsum("ij,ij->i", wide, wide))
        wide /= np.where(lengths > 0, lengths, 1)[:, None]
        return wide

    def distances(self, rows: Floats, query: Floats) -> Floats:
        return 1 - rows @ query

    def from_products(self, products: Floats, rows: Floats, queries: Floats) -> Floats:
        return np.asarray(1 - products / np.maximum(np.sqrt(rows * queries), 1e-300))

    def _magnitude(self, rows: NDArray[Any], queries: NDArray[Any], distances: Floats) -> Floats:
        return np.ones_like(distances)


class InnerProduct(Metric):
    name, aliases, is_distance = "ip", ("dot",), False

    def distances(self, rows: Floats, query: Floats) -> Floats:
        return -(rows @ query)

    def from_products(self, products: Floats, rows: Floats, queries: Floats) -> Floats:
        return -products

    def _magnitude(self, rows: NDArray[Any], queries: NDArray[Any], distances: Floats) -> Floats:
        return np.asarray(
            (abs(queries.astype(np.float64)) * abs(rows.astype(np.float64))).sum(axis=1)
        )


class Manhattan(Metric):
    name, aliases = "manhattan", ("l1", "cityblock")
    ignores_shift, takes_sparse = True, False

    def distances(self, rows: Floats, query: Floats) -> Floats:
        return np.asarray(np.abs(rows - query).sum(axis=1))

    def lower_bounds(self, rows: Floats, queries: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        return np.asarray(cdist(queries, rows, "cityblock") * (1 - 1e-10))


class Hamming(Manhattan):
    """The number of bits that differ."""

    name = "hamming"  # type: ignore[assignment]
    aliases = ()  # type: ignore[assignment]
    needs = ("bits",)
    ignores_shift = False

    def prepared(self, rows: NDArray[Any]) -> Floats:
        return np.unpackbits(rows, axis=1).astype(np.float64)

    def lower_bounds(self, rows: Floats, queries: Floats) -> Floats:
        return np.asarray(queries.sum(axis=1)[:, None] + (1 - 2 * queries) @ rows.T)


class Jaccard(Metric):
    """Between sets: of a row's bits that are 1, or of a sparse row's columns.

    An empty set is at 1 from every set.
    """

    name = "jaccard"
    needs = ("sparse", "bits")

    def prepared(self, rows: NDArray[Any]) -> Floats:
        """From packed bits, or from sparse rows that were made dense."""
        members = np.unpackbits(rows, axis=1) if rows.dtype == np.uint8 else rows != 0
        return np.asarray(members, np.float64)

    def lower_bounds(self, rows: Floats, queries: Floats) -> Floats:
        return self.from_products(queries @ rows.T, rows.sum(axis=1), queries.sum(axis=1)[:, None])

    def distances(self, rows: Floats, query: Floats) -> Floats:
        return self.from_products(rows @ query, rows.sum(axis=1), query.sum(keepdims=True))

    def from_products(self, products: Floats, rows: Floats, queries: Floats) -> Floats:
        return np.asarray(1 - products / np.maximum(rows + queries - products, 1))


BY_NAME = {
    name: metric
    for metric in (Euclidean(), Cosine(), InnerProduct(), Manhattan(), Hamming(), Jaccard())
    for name in (metric.name, *metric.aliases)
}


def metric_named(name: object) -> Metric:
    if str(name).lower() not in BY_NAME:
        raise unknown("metric", str(name), METRICS)
    return BY_NAME[str(name).lower()]
