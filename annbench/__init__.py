"""A plugin-based benchmark for nearest-neighbour search and k-NN classification."""

from importlib import import_module
from typing import TYPE_CHECKING

from annbench.algorithm import Algorithm, Grid, Metric, Problem, TrainingSet
from annbench.errors import InputError
from annbench.hookspecs import hookimpl
from annbench.named_set import NamedSet

if TYPE_CHECKING:
    from annbench.ann_benchmarks import AnnBenchmarksAlgorithm
    from annbench.api import run
    from annbench.arrays import Ids, Labels, Vectors
    from annbench.datasets import Dataset
    from annbench.index import Index, build
    from annbench.loader import load
    from annbench.tuning import tune

# These load NumPy, so they are imported on first use: `annbench --help` stays instant.
_HOMES = {
    "AnnBenchmarksAlgorithm": "ann_benchmarks",
    "Dataset": "datasets",
    "Ids": "arrays",
    "Index": "index",
    "Labels": "arrays",
    "Vectors": "arrays",
    "build": "index",
    "load": "loader",
    "run": "api",
    "tune": "tuning",
}

__all__ = [
    "Algorithm",
    "AnnBenchmarksAlgorithm",
    "Dataset",
    "Grid",
    "Ids",
    "Index",
    "InputError",
    "Labels",
    "Metric",
    "NamedSet",
    "Problem",
    "TrainingSet",
    "Vectors",
    "build",
    "hookimpl",
    "load",
    "run",
    "tune",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'annbench' has no attribute {name!r}")
        return getattr(import_module(f"annbench.{_HOMES[name]}"), name)
