"""From a name, a file or arrays to validated training rows and queries.

A reader gives `Contents`: `Table`s as they are stored. `loading` makes a `Dataset` of those.
"""

from annbench.datasets.dataset import Dataset
from annbench.datasets.loading import load_lazily
from annbench.datasets.metrics import Metric, metric_named
from annbench.datasets.sources import Source
from annbench.datasets.vectors import as_vectors

__all__ = ["Dataset", "Metric", "Source", "as_vectors", "load_lazily", "metric_named"]
