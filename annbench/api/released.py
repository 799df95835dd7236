"""Reading what 0.1.0 pickled as plain data, and building it again."""

import pickle
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from annbench._util import old_pickles
from annbench.api.build import build
from annbench.api.index import Index
from annbench.errors import InputError
from annbench.kernels.released import released_index
from annbench.plugin.registry import load_registry

_ARRAY_PARTS = {"_reconstruct", "_frombuffer", "scalar", "ndarray", "dtype"}
_ESTIMATORS = {"NeighborsClassifier", "NeighborsRegressor", "NeighborsTransformer"}


class _Inert:
    """Stands for any class or function that a pickle names, and only holds what it is given."""

    origin = "", ""
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (
            module in ("numpy", "numpy._core.multiarray", "numpy._core.numeric")
            and name in _ARRAY_PARTS
        ):
            return super().find_class(module, name)
        if module.startswith("annbench.kernels.") and (record := old_pickles.record_named(name)):
            return record
        return type("Inert", (_Inert,), {"origin": (module, name)})


def from_pickle(path: Path, threads: int | None) -> Any:
    try:
        with path.open("rb") as file:
            found = _Reader(file).load()
        module, name = found.origin
        if module.startswith("annbench.estimators") and name in _ESTIMATORS:
            return _estimator(name, found.state, threads)
        if (module, name) == ("annbench.index", "Index"):
            return _index(found.state, threads)
    except InputError:
        raise
    except Exception as error:  # a foreign file may raise anything
        raise _foreign(path) from error
    raise _foreign(path)


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path} is neither a saved index, which is a folder, "
        "nor a whole pickle of an index or estimator of 0.1.0"
    )


def _index(state: dict[str, Any], threads: int | None) -> Index:
    train, old = state["train"].state, state["algorithm"]
    name = _algorithm_name(old)
    params = released.build_params(name) if (released := released_index(old.state)) else {}
    if "feature_weights" in old.state:
        params = {"weights": np.asarray(old.state["feature_weights"]).tolist()}
    labels, threads = train["labels"], threads or train["threads"]
    task = None if labels is None else "classification"
    index = build(
        name,
        train["vectors"],
        labels,
        train["metric"],
        task=task,
        seed=train["seed"],
        threads=threads,
        params=params,
    )
    intake = replace(index._intake, columns=state["_columns"], centre=state["_centre"])
    return Index(index._collection, intake, len(index))


def _algorithm_name(old: Any) -> str:
    for name, entry in load_registry().algorithms.items():
        own = entry.plugin and entry.plugin.built_in and "peers" not in entry.algorithm.groups
        if own and (entry.algorithm.__module__, entry.algorithm.__name__) == old.origin:
            return name
    raise InputError(
        f"the pickled index is of {'.'.join(old.origin)}, which is no built-in algorithm"
    )


def _estimator(name: str, state: dict[str, Any], threads: int | None) -> Any:
    estimator = resolve_name(f"annbench.estimators:{name}")()
    fields = {n: value for n, value in state.items() if not isinstance(value, _Inert | type)}
    fields.pop("_sklearn_version", None)
    if "index_" in state:
        index = fields["index_"] = _index(state["index_"].state, threads)
        fields.setdefault("algorithm", index.algorithm.name)
    estimator.__setstate__(fields)
    return estimator
