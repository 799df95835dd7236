"""A plugin-based benchmark for nearest-neighbour search and k-NN classification."""

# SciPy imports this, which Python refuses to a thread that has outlived the main one.
import concurrent.futures.thread  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING

from annbench.errors import InputError
from annbench.plugin.hooks import hookimpl
from annbench.plugin.named_set import NamedSet
from annbench.plugin.protocol import Algorithm, Grid, Problem, TrainingSet
from annbench.plugin.protocol import MetricName as Metric
from annbench.plugin.reader import Reader

if TYPE_CHECKING:
    from annbench._util.arrays import Ids, Labels, Vectors
    from annbench.api.build import build
    from annbench.api.load import load
    from annbench.api.run import run
    from annbench.api.saving import load_index
    from annbench.api.specs import load_spec
    from annbench.api.tune import tune
    from annbench.datasets import Dataset
    from annbench.index import Index, Spec
    from annbench.migrations.pickles import old_pickles
    from annbench.plugin.ann_benchmarks import AnnBenchmarksAlgorithm
    from annbench.plugin.filters import Filter

# These load NumPy, so they are imported on first use: `annbench --help` stays instant.
_HOMES = {
    "AnnBenchmarksAlgorithm": "plugin.ann_benchmarks",
    "Dataset": "datasets",
    "Filter": "plugin.filters",
    "Ids": "_util.arrays",
    "Index": "index",
    "Labels": "_util.arrays",
    "Spec": "index",
    "Vectors": "_util.arrays",
    "build": "api.build",
    "load": "api.load",
    "load_index": "api.saving",
    "load_spec": "api.specs",
    "old_pickles": "migrations.pickles",
    "run": "api.run",
    "tune": "api.tune",
}

__all__ = [
    "Algorithm",
    "AnnBenchmarksAlgorithm",
    "Dataset",
    "Filter",
    "Grid",
    "Ids",
    "Index",
    "InputError",
    "Labels",
    "Metric",
    "NamedSet",
    "Problem",
    "Reader",
    "Spec",
    "TrainingSet",
    "Vectors",
    "build",
    "hookimpl",
    "load",
    "load_index",
    "load_spec",
    "old_pickles",
    "run",
    "tune",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'annbench' has no attribute {name!r}")
        return getattr(import_module(f"annbench.{_HOMES[name]}"), name)
