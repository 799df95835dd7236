"""The plugin protocol: what an algorithm is given and what it must do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, get_args

if TYPE_CHECKING:
    from annbench._util.arrays import Ids, Labels, Vectors

MetricName: TypeAlias = Literal["euclidean", "cosine", "ip"]
METRICS: tuple[MetricName, ...] = get_args(MetricName)

Params: TypeAlias = Mapping[str, Any]
"""A value for each parameter; values are numbers, text, booleans or None."""

Grid: TypeAlias = Mapping[str, Sequence[Any]]
"""The values to try for each parameter; every combination is a setting."""


@dataclass(frozen=True)
class TrainingSet:
    """What an index is built from. The arrays are read-only."""

    vectors: Vectors
    labels: Labels | None = None
    metric: MetricName = "euclidean"
    seed: int = 0
    threads: int = 1


@dataclass(frozen=True)
class Problem:
    """What is known of a run before any index is built."""

    rows: int
    dimensions: int
    k: int = 10
    metric: MetricName = "euclidean"
    labelled: bool = False


class Algorithm:
    """A way to find neighbours. An instance is a built index.

    A subclass sets `name`, builds in `__init__(train, **build_params)` and answers in
    `search(queries, k, **query_params)`. Everything else is optional.
    """

    name: ClassVar[str]
    metrics: ClassVar[Sequence[str]] = ("euclidean",)
    """The metrics that it can search under; the first is preferred."""
    requires: ClassVar[Sequence[str]] = ()
    """Import names. If one is missing, the algorithm is skipped with a reason."""
    groups: ClassVar[Sequence[str]] = ()
    """Names that select it in `--algos`, such as `core` or `peers`."""
    learns_metric: ClassVar[bool] = False
    """It ranks by a distance of its own, so its recall is agreement and is not ranked."""
    repeatable: ClassVar[bool] = True
    """The same seed gives the same answers."""
    exact: ClassVar[bool | Params] = False
    """Whether it always finds the true neighbours; or the query parameters with which it does."""
    compact_build: ClassVar[Params] = {}
    """Build parameters that save memory. They get a build of their own, beside the grid's."""
    warm_up_rows: ClassVar[int] = 1000
    """The size of the untimed build that gets imports and compiling out of the way."""
    build_grid: ClassVar[Grid] = {}
    """One index is built per combination."""
    query_grid: ClassVar[Grid] = {}
    """Swept on each index. The last parameter is the effort knob: list least effort first."""

    def __init__(self, train: TrainingSet) -> None:
        """Build the index."""

    def search(self, queries: Vectors, k: int) -> Ids:
        """(len(queries), k) row numbers, nearest first, -1 for none."""
        raise NotImplementedError

    def describe(self) -> Mapping[str, Any]:
        """What the build chose by itself, as plain values. It goes into the results."""
        return {}

    def close(self) -> None:
        """Release what would outlast the process. It is also called after a failed build."""

    @classmethod
    def build_grid_for(cls, problem: Problem) -> Grid:
        """Override this for a build grid that depends on the data."""
        return cls.build_grid

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        """Override this for a query grid that depends on the data or the index."""
        return cls.query_grid

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        """Why the algorithm cannot run on this problem or this machine, if it cannot."""
        return None
