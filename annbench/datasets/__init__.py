"""From a name, a file or arrays to validated training rows and queries."""

from annbench.datasets.dataset import Dataset, Fold
from annbench.datasets.loading import Split, load, load_lazily
from annbench.datasets.sources import Source
from annbench.datasets.vectors import as_vectors
from annbench.named_set import NamedSet

__all__ = ["Dataset", "Fold", "NamedSet", "Source", "Split", "as_vectors", "load", "load_lazily"]
