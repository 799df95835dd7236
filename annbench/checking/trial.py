"""What the checks share: small seeded data, and an index whose every answer is inspected."""

from dataclasses import dataclass
from typing import Any, cast
from weakref import finalize

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids, Vectors, is_sparse, widened
from annbench.datasets.metrics import metric_named
from annbench.datasets.vector_types import as_sparse
from annbench.plugin.grids import combinations
from annbench.plugin.protocol import (
    NARROW,
    Algorithm,
    Grid,
    MetricName,
    Params,
    Problem,
    TrainingSet,
    VectorType,
)
from annbench.scoring.answers import BadAnswerError, checked_ids, distinct

ROWS, DIMENSIONS, QUERIES, K = 1000, 16, 40, 10
_SEED = 7
_ROUNDING = 1e-5


class FaultError(Exception):
    """The algorithm breaks the protocol. The message says what to change."""


class NotApplicableError(Exception):
    """The check has nothing to say about this algorithm. The message says why."""


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def types_under(algorithm: type[Algorithm], metric: str) -> list[VectorType]:
    """The declared vector types that a metric is defined on."""
    under = metric_named(metric)
    fitting = under.needs or ["float32", *NARROW, *["sparse"] * under.takes_sparse]
    return [cast(VectorType, kind) for kind in fitting if kind in algorithm.vector_types]


def _as_type(rows: Vectors, kind: VectorType) -> Any:
    if kind == "sparse":
        return as_sparse(np.where(rows > 0.5 * np.abs(rows).mean(axis=1, keepdims=True), rows, 0))
    if kind == "bits":
        return _read_only(np.packbits(rows > 0, axis=1))
    if kind in ("uint8", "int8"):
        rows = np.clip(25 * rows, -127, 127) + 128 * (kind == "uint8")
    return _read_only(rows.astype(kind))


@dataclass(frozen=True)
class CheckData:
    """Training rows and queries."""

    vectors: Vectors
    queries: Vectors

    @classmethod
    def draw(cls, rows: int = ROWS, dimensions: int = DIMENSIONS) -> CheckData:
        """Rows of many lengths, on which the three metrics find different neighbours."""
        random = np.random.default_rng(_SEED)
        points = random.standard_normal((rows + QUERIES, dimensions))
        points *= random.lognormal(0, 0.5, (len(points), 1))
        return cls(points[:rows].astype(np.float32), points[rows:].astype(np.float32))


class Rehearsal:
    """One algorithm on one sample, set up as a run would set it up."""

    def __init__(
        self,
        algorithm: type[Algorithm],
        sample: CheckData | None = None,
        metric: MetricName | None = None,
        k: int = K,
        vector_type: VectorType | None = None,
    ) -> None:
        self.algorithm, self.k = algorithm, k
        self.metric = metric or cast(MetricName, algorithm.metrics[0])
        kind = vector_type or next(iter(types_under(algorithm, self.metric)), None)
        if kind is None:
            raise FaultError(f"none of its vector_types suits {self.metric}")
        sample = sample or CheckData.draw(
            dimensions=DIMENSIONS * (4 if kind in ("bits", "sparse") else 1)
        )
        self.queries = _as_type(sample.queries, kind)
        self.queries = self.queries if kind == "bits" else widened(self.queries)
        labels = _read_only((sample.vectors[:, 0] > 0).astype(np.int32))
        self.train = TrainingSet(_as_type(sample.vectors, kind), labels, self.metric, seed=_SEED)
        rows, dimensions = self.train.vectors.shape
        self.problem = Problem(rows, dimensions, k, self.metric, True, kind)
        if metric_named(self.metric).needs_length and not sample.vectors.any(axis=1).all():
            raise NotApplicableError(f"a run refuses zero vectors under {self.metric}")
        if reason := algorithm.skip_reason(self.problem):
            raise NotApplicableError(reason)
        self.build_settings = combinations(algorithm.build_grid_for(self.problem))

    def build(self, build_params: Params | None = None) -> CheckedIndex:
        """Build with these parameters, or with the grid's first."""
        params = self.build_settings[0] if build_params is None else build_params
        built = CheckedIndex(self, self.algorithm(self.train, **params), self.query_grid(params))
        finalize(built, self.algorithm.close, built.index)
        return built

    def query_grid(self, build_params: Params) -> Grid:
        return self.algorithm.query_grid_for(self.problem, build_params)

    def distances(self, metric: MetricName | None = None) -> NDArray[np.float64]:
        """(queries, rows) in float64: for each query, lower is nearer."""
        under = metric_named(metric or self.metric)
        sides = (
            cast(Any, each).toarray() if is_sparse(each) else each
            for each in (self.train.vectors, self.queries)
        )
        rows, queries = map(under.prepared, sides)
        return np.array([under.distances(rows, query) for query in queries])

    def recall(self, ids: Ids, metric: MetricName | None = None) -> float:
        """The share of the k places that hold a row as near as the true k-th."""
        distances = self.distances(metric)
        kth = np.sort(distances, axis=1)[:, [self.k - 1]]
        found = np.take_along_axis(distances, ids.astype(np.intp), axis=1)
        return float(np.mean((ids >= 0) & (found <= kth + _ROUNDING)))


@dataclass(frozen=True)
class CheckedIndex:
    """An index and its query grid."""

    trial: Rehearsal
    index: Algorithm
    query_grid: Grid

    def search(self, params: Params | None = None, queries: Vectors | None = None) -> Ids:
        """A well-formed answer; by default to all the queries, at the greatest effort."""
        queries = self.trial.queries if queries is None else queries
        params = combinations(self.query_grid)[-1] if params is None else params
        answer = self.index.search(queries, self.trial.k, **params)
        inspect_answer(answer, len(queries), self.trial.k, self.trial.problem.rows)
        return answer


def inspect_answer(answer: Any, queries: int, k: int, rows: int) -> None:
    try:
        ids = checked_ids(answer, queries, k, rows)
    except BadAnswerError as error:
        raise FaultError(
            f"{error}; return integer row numbers, counted from 0, in the shape "
            "(len(queries), k), with -1 where there is no neighbour"
        ) from None
    if not isinstance(answer, np.ndarray):
        raise FaultError(f"search returned a {type(answer).__name__}; return a NumPy array")
    if np.count_nonzero(distinct(ids) >= 0) < np.count_nonzero(ids >= 0):
        raise FaultError("an answer holds the same id twice; drop repeats and pad with -1")
    if np.any((ids[:, :-1] < 0) & (ids[:, 1:] >= 0)):
        raise FaultError("an answer has -1 before a neighbour; put the padding last")
    if queries > 1 and np.all(ids < 0):
        raise FaultError("search found no neighbour for any query; return the rows that it saw")
