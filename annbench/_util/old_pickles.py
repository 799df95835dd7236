"""The modules that 0.1.0's pickled indexes name, and where their classes are now."""

import sys
from pkgutil import resolve_name
from types import ModuleType

_MOVED = {
    "Index": "annbench.api.index:Index",
    "TrainingSet": "annbench.plugin.protocol:TrainingSet",
    "ExactIndex": "annbench.kernels:ExactIndex",
    "Ranking": "annbench.kernels.released:Holder",
    "_restore": "annbench.kernels.released:Holder",
}
_RECORDS = "Basis Fences Graph KMeansTree KdForest Leaves Nodes Panels Points Rows Sieve Space"
_KERNELS = (
    "batches bounds exact fences graph kd kmeans_tree leaves nodes panels projection ranking "
    "rerank sifting space"
)


def register() -> None:
    for name in ("index", "algorithm", *(f"kernels.{each}" for each in _KERNELS.split())):
        module = sys.modules[f"annbench.{name}"] = ModuleType(f"annbench.{name}")
        vars(module)["__getattr__"] = _find


def record_named(name: str) -> object:
    """What stands for a record of the kernels, which only holds data; or None."""
    return _find(name) if name in (*_RECORDS.split(), "Ranking", "_restore") else None


def _find(name: str) -> object:
    if name in _RECORDS.split():
        return resolve_name("annbench.kernels.released:Fields")
    if name not in _MOVED:
        raise AttributeError(name)
    return resolve_name(_MOVED[name])
