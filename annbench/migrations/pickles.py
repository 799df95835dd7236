"""The indexes that 0.1.0 and 0.2.0 pickled. Each is built again from the rows that it holds.

Those pickles name modules that are gone. Stand-ins take their place while such a pickle is read.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from annbench._util.arrays import is_sparse
from annbench.index.fitting import numbered_classes
from annbench.index.index import Index, opened
from annbench.index.stored import StoredIndex, restored
from annbench.kernels import ExactIndex
from annbench.migrations.saved_indexes import from_format_1
from annbench.plugin.protocol import METRICS, Algorithm, Params, TrainingSet

KERNEL_RECORDS = (
    *("Basis", "Fences", "Graph", "KMeansTree", "KdForest", "Leaves"),
    *("Nodes", "Panels", "Points", "Rows", "Sieve", "Space"),
)
"""The named tuples of 0.1.0's kernels."""
_KERNEL_MODULES = (
    *("batches", "bounds", "exact", "fences", "graph", "kd", "kmeans_tree", "leaves"),
    *("nodes", "panels", "projection", "ranking", "rerank", "sifting", "space"),
)


class KernelRecord(tuple[Any, ...]):
    def __new__(cls, *fields: Any) -> KernelRecord:
        return super().__new__(cls, fields)


class Searcher:
    """Stands for 0.1.0's `Searcher`, which `_restore` made, and for its `Ranking`."""

    searcher: Searcher

    def __init__(self, index: Any, dimensions: int, threads: int, width: int) -> None:
        self.index = index
        self.threads = threads


def index_of_0_2_0(collection: Any, intake: Any, next_row: int | None) -> Index:
    """From the arguments that it was pickled with. Only their attributes are read."""
    train = collection.train
    kind = collection.kind
    arrays = {"ids": collection.keys, "centre": intake.centre}
    arrays |= {name: getattr(train, name, None) for name in ("labels", "targets", "live")}
    if is_sparse(train.vectors):
        arrays |= {name: getattr(train.vectors, name) for name in ("data", "indices", "indptr")}
    else:
        arrays["vectors"] = np.ascontiguousarray(train.vectors)
    attributes = getattr(train, "attributes", None)
    columns = {} if attributes is None else attributes._columns
    for number, column in enumerate(columns.values()):
        arrays |= {f"{n}-{number}": getattr(column, n) for n in ("values", "codes", "starts")}
    record = {
        "algorithm": kind.name,
        "build_params": dict(collection.params),
        **{name: getattr(train, name) for name in ("metric", "seed", "threads")},
        "shape": train.vectors.shape,
        "attributes": [(name, column.tags) for name, column in columns.items()],
        "columns": intake.columns,
        "classes": intake.classes,
        "next_row": next_row,
    }
    present = {name: array for name, array in arrays.items() if array is not None}
    return opened(restored(kind, from_format_1(StoredIndex(record, present)), None))


def index_of_0_1_0(state: Mapping[str, Any], kind: type[Algorithm], params: Params) -> Index:
    train = state["train"]
    classes = numbered_classes(train.labels)
    collection = SimpleNamespace(kind=kind, train=train, params=params, keys=None)
    intake = SimpleNamespace(columns=state["_columns"], centre=state["_centre"], classes=classes)
    return index_of_0_2_0(collection, intake, len(train.vectors))


class Remains(NamedTuple):
    """What a built-in algorithm of 0.1.0 holds. It did not keep its parameters."""

    train: TrainingSet
    structure: Any
    copied_rows: bool

    def build_params(self, algorithm: str) -> dict[str, Any]:
        """Those that give the same shape."""
        copy = {"copy_rows": self.copied_rows}
        if algorithm == "graph":
            return copy | {"degree": self.structure[1].shape[1]}
        _, _, sizes, _, copies = self.structure[2]
        if algorithm == "kmeans-tree":
            leaf_size = -(-len(self.train.vectors) // len(sizes))
            return copy | {"leaf_size": leaf_size, "spill": copies > 1}
        leaves = {"leaf_size": int(sizes.max())}
        if algorithm == "kd-tree":
            return leaves
        return copy | leaves | {"trees": len(self.structure[1])}


def remains_in(state: Mapping[str, Any]) -> Remains | None:
    """From the attributes of an algorithm, or of its exact index."""
    if isinstance(state.get("_searcher"), Searcher):
        searcher = state["_searcher"]
        (vectors, coarse, *_), structure, *_ = searcher.index
        metric = coarse[0][0]
        copied = False
    elif "_ranking" in state:
        searcher = state["_ranking"].searcher
        _, structure, (metric, vectors, _, _, narrow, wide, _) = searcher.index
        copied = bool(len(narrow) or len(wide))
    else:
        return None
    train = TrainingSet(vectors, metric=METRICS[metric], threads=searcher.threads)
    return Remains(train, structure, copied)


def build_params_in(state: Mapping[str, Any], algorithm: str) -> dict[str, Any]:
    if "feature_weights" in state:
        return {"weights": np.asarray(state["feature_weights"]).tolist()}
    remains = remains_in(state)
    return remains.build_params(algorithm) if remains else {}


@contextmanager
def old_pickles() -> Iterator[None]:
    """Within this, `pickle.load` and `joblib.load` open the indexes that 0.1.0 pickled.

    >>> with annbench.old_pickles():
    ...     model = joblib.load("pipeline.joblib")
    """
    params_by_object: dict[int, Params] = {}

    def set_algorithm(algorithm: Any, state: dict[str, Any]) -> None:
        params = params_by_object[id(algorithm)] = build_params_in(state, algorithm.name)
        if remains := remains_in(state):
            algorithm.__init__(remains.train, **params)
        else:
            vars(algorithm).update(state)

    def set_index(index: Index, state: dict[str, Any]) -> None:
        old = state["algorithm"]
        new = index_of_0_1_0(state, type(old), params_by_object.get(id(old), {}))
        vars(index).update(vars(new))

    names = dict.fromkeys(KERNEL_RECORDS, KernelRecord) | {
        "ExactIndex": _ExactIndex,
        "Ranking": Searcher,
        "_restore": Searcher,
        "TrainingSet": TrainingSet,
    }
    modules = ["annbench.algorithm", *(f"annbench.kernels.{name}" for name in _KERNEL_MODULES)]
    # These two classes are still where 0.1.0 had them, so no stand-in can take their place.
    setters: dict[Any, Callable[..., None]] = {Algorithm: set_algorithm, Index: set_index}
    try:
        for module in modules:
            stand_in(module, names)
        for kind, setter in setters.items():
            kind.__setstate__ = setter
        yield
    finally:
        for module in modules:
            sys.modules.pop(module, None)
        for kind in setters:
            del kind.__setstate__


class _ExactIndex:
    def __setstate__(self, state: dict[str, Any]) -> None:
        remains = remains_in(state)
        assert remains is not None
        train = remains.train
        self.__class__ = ExactIndex  # type: ignore[assignment]
        ExactIndex.__init__(self, train.vectors, train.metric, train.threads)  # type: ignore[arg-type]


def prepare_for_0_2_0() -> None:
    """Give the classes that the rest of such a pickle names a home."""
    stand_in("annbench.serving", {})
    stand_in("annbench.serving.collection", {"Collection": SimpleNamespace})
    stand_in("annbench.api.queries", {"Intake": SimpleNamespace})


def stand_in(name: str, contents: Mapping[str, Any]) -> None:
    module = ModuleType(name)
    vars(module).update(contents)
    sys.modules[name] = module
