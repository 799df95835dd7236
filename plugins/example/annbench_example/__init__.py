"""An annbench plugin. Put your own algorithm in place of the two methods."""

import numpy as np

import annbench


class ExampleSearch(annbench.Algorithm):
    """Shortlists rows in a random projection, then ranks the shortlist exactly."""

    name = "example"
    metrics = ("euclidean",)
    build_grid = {"directions": (8, 32)}  # one index per value
    query_grid = {"candidates": (20, 100, 500)}  # swept on each index, least effort first

    def __init__(self, train: annbench.TrainingSet, directions: int = 32) -> None:
        """Build the index. Import heavy libraries here, and name them in `requires`."""
        random = np.random.default_rng(train.seed)
        self._vectors = train.vectors
        self._projection = random.standard_normal((train.vectors.shape[1], directions))
        self._projected = train.vectors @ self._projection
        self._squared_norms = np.square(self._projected).sum(axis=1)

    def search(self, queries: annbench.Vectors, k: int, candidates: int = 100) -> annbench.Ids:
        """(len(queries), k) row numbers, nearest first, -1 for none."""
        count = min(max(candidates, k), len(self._vectors))
        ids = np.empty((len(queries), k), dtype=np.int64)
        for row, query in enumerate(queries):
            rough = self._squared_norms - 2 * (self._projected @ (query @ self._projection))
            shortlist = np.argpartition(rough, count - 1)[:count]
            distances = np.square(self._vectors[shortlist] - query).sum(axis=1)
            ids[row] = shortlist[np.argsort(distances)[:k]]
        return ids


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [ExampleSearch]
