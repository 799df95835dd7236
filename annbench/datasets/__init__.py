"""From a name, a file or arrays to validated training rows and queries."""

from annbench.datasets.dataset import Dataset, Fold
from annbench.datasets.loading import Split, load, load_lazily
from annbench.datasets.sources import Source
from annbench.datasets.vectors import as_vectors

__all__ = ["Dataset", "Fold", "Source", "Split", "as_vectors", "load", "load_lazily"]
