"""Reading a file with one index or estimator of 0.1.0 as plain data. None of its code is run."""

import pickle
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from annbench.errors import InputError
from annbench.index import Index
from annbench.migrations import pickles
from annbench.plugin.protocol import Algorithm, TrainingSet
from annbench.plugin.registry import load_registry

_ARRAY_MODULES = ("numpy", "numpy._core.multiarray", "numpy._core.numeric")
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
        if module in _ARRAY_MODULES and name in _ARRAY_PARTS:
            return super().find_class(module, name)
        if module.startswith("annbench.kernels.") and name in pickles.KERNEL_RECORDS:
            return pickles.KernelRecord
        if module.startswith("annbench.kernels.") and name in ("Ranking", "_restore"):
            return pickles.Searcher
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
        f"{path} is neither a saved index, which is a folder, nor a whole pickle of an index or "
        "estimator of 0.1.0; a later pickle opens with pickle.load"
    )


def _index(state: dict[str, Any], threads: int | None) -> Index:
    old = state["algorithm"]
    kind = _built_in(old.origin)
    fields = state["train"].state
    train = TrainingSet(**fields | {"threads": threads or fields["threads"]})
    params = pickles.build_params_in(old.state, kind.name)
    return pickles.index_of_0_1_0(state | {"train": train}, kind, params)


def _built_in(origin: tuple[str, str]) -> type[Algorithm]:
    for entry in load_registry().algorithms.values():
        kind = entry.algorithm
        is_ours = entry.plugin and entry.plugin.built_in and "peers" not in kind.groups
        if is_ours and (kind.__module__, kind.__name__) == origin:
            return kind
    raise InputError(f"the pickled index is of {'.'.join(origin)}, which is no built-in algorithm")


def _estimator(name: str, state: dict[str, Any], threads: int | None) -> Any:
    estimator = resolve_name(f"annbench.estimators:{name}")()
    fields = {n: value for n, value in state.items() if not isinstance(value, _Inert | type)}
    fields.pop("_sklearn_version", None)
    if "index_" in state:
        index = fields["index_"] = _index(state["index_"].state, threads)
        fields.setdefault("algorithm", index.spec.algorithm)
    estimator.__setstate__(fields)
    return estimator
