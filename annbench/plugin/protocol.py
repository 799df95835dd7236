"""The plugin protocol: what an algorithm is given and what it must do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, get_args

if TYPE_CHECKING:
    from pathlib import Path

    from numpy.typing import NDArray

    from annbench._util.arrays import Ids, Labels, Vectors
    from annbench.plugin.attributes import Attributes
    from annbench.plugin.filters import Filter

type MetricName = Literal["euclidean", "cosine", "ip", "manhattan", "hamming", "jaccard"]
METRICS: tuple[MetricName, ...] = get_args(MetricName.__value__)

type VectorType = Literal["float32", "float16", "uint8", "int8", "bits", "sparse"]
VECTOR_TYPES: tuple[VectorType, ...] = get_args(VectorType.__value__)
NARROW: tuple[VectorType, ...] = ("float16", "uint8", "int8")
"""These are widened to float32 for an algorithm that does not take them."""

type Params = Mapping[str, Any]
"""A value for each parameter; values are numbers, text, booleans or None."""

type Grid = Mapping[str, Sequence[Any]]
"""The values to try for each parameter; every combination is a setting."""


@dataclass(frozen=True)
class TrainingSet:
    """What an index is built from. The arrays are read-only."""

    vectors: Vectors
    labels: Labels | None = None
    metric: MetricName = "euclidean"
    seed: int = 0
    threads: int = 1
    attributes: Attributes | None = None
    """What filters may ask about."""
    targets: NDArray[Any] | None = None
    """A number for each row, in place of `labels`, for regression."""
    live: NDArray[Any] | None = None
    """In an update: which rows the index is to hold. In a build, it holds all."""


@dataclass(frozen=True)
class Problem:
    """What is known of a run before any index is built."""

    rows: int
    dimensions: int
    k: int = 10
    metric: MetricName = "euclidean"
    labelled: bool = False
    vector_type: VectorType = "float32"
    filtered: bool = False
    has_targets: bool = False


class Algorithm:
    """A way to find neighbours. An instance is a built index.

    A subclass sets `name`, builds in `__init__(train, **build_params)` and answers in
    `search(queries, k, **query_params)`. Everything else is optional.
    """

    name: ClassVar[str]
    metrics: ClassVar[Sequence[str]] = ("euclidean",)
    """The metrics that it can search under; the first is preferred."""
    vector_types: ClassVar[Sequence[str]] = ("float32",)
    """The kinds of training rows that it takes."""
    thread_safe: ClassVar[bool] = False
    """Searches with one k and the same parameters may run at once. If not, they take turns."""
    reentrant: ClassVar[bool] = False
    """Any searches may run at once. It counts only in the class that defines the search."""
    copy_on_write: ClassVar[bool] = False
    """`insert` and `delete` change nothing that a shallow copy of the object shares with it, so
    searches go on while a copy takes the writes. It counts only in the class that defines them."""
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
    kept_choices: ClassVar[Sequence[str]] = ()
    """Build parameters that `describe` reports. The index of a spec gets the measured values."""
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

    def search_filtered(self, queries: Vectors, k: int, filter: Filter) -> Ids:
        """As `search`, among the rows that pass. Without it, a longer answer is filtered."""
        raise NotImplementedError

    def search_with_distances(self, queries: Vectors, k: int) -> tuple[Ids, NDArray[Any]]:
        """For `annbench.Index`, which otherwise works the distances out. A run never calls it."""
        raise NotImplementedError

    def insert(self, train: TrainingSet, rows: Ids) -> bool:
        """Add these rows of `train`. False asks for a fresh build instead.

        A row's number is one past the last, or that of a deleted row.
        """
        return False

    def delete(self, train: TrainingSet, rows: Ids) -> bool:
        """Remove these rows. False asks for a fresh build instead."""
        return False

    def save(self, folder: Path, train: TrainingSet) -> None:
        """Write files from which `load` restores the index. Without it, loading builds again."""
        raise NotImplementedError

    @classmethod
    def load(cls, folder: Path, train: TrainingSet) -> Self | None:
        """None if the files do not suit this machine or version, so that it is built again."""
        return None

    def size(self) -> int | None:
        """The bytes of an index that lives outside this process, its rows included."""
        return None

    def describe(self) -> Mapping[str, Any]:
        """What the build chose by itself, as plain values. It goes into the results."""
        return {}

    def close(self) -> None:
        """Release what would outlast the process. It is also called after a failed build."""

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        """Python that finds `rows` from `vectors` and `queries` with a wrapped library alone."""
        return ""

    @classmethod
    def shut_down(cls) -> None:
        """Release what all its indexes share, such as a server, as a worker ends."""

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


def implements(algorithm: type[Algorithm], method: str) -> bool:
    """Whether it has an optional method.

    A subclass that changes `search` does not inherit the other searches, which would bypass that.
    """
    for each in algorithm.__mro__[: algorithm.__mro__.index(Algorithm)]:
        if method in vars(each):
            return True
        if "search" in vars(each) and method.startswith("search"):
            return False
    return False


def promises(algorithm: type[Algorithm], attribute: str, method: str) -> bool:
    """Whether the class that defines a method sets that attribute. No override inherits it."""
    defining = next(each for each in algorithm.__mro__ if method in vars(each))
    return bool(vars(defining).get(attribute) and getattr(algorithm, attribute))
