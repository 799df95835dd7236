"""hnswlib, the original HNSW."""

import numpy as np

from annbench import Algorithm, Ids, TrainingSet, Vectors, hookimpl
from annbench_plugins.peers.common import GraphPeer, widened

SPACES = {"euclidean": "l2", "cosine": "cosine", "ip": "ip"}


class Hnswlib(GraphPeer):
    """hnswlib: an HNSW graph over float32 vectors."""

    name = "hnswlib"
    requires = ("hnswlib",)
    build_grid = {"M": (16,), "ef_construction": (128,)}

    def __init__(self, train: TrainingSet, M: int = 16, ef_construction: int = 128) -> None:
        import hnswlib

        rows, dimensions = train.vectors.shape
        self._index = hnswlib.Index(SPACES[train.metric], dimensions)
        self._index.init_index(rows, M, ef_construction, train.seed)
        self._index.set_num_threads(train.threads)
        self._index.add_items(train.vectors)

    def search(self, queries: Vectors, k: int, ef: int = 64) -> Ids:
        self._index.set_ef(ef)
        try:
            ids: Ids = self._index.knn_query(queries, k)[0].view(np.int64)
        except RuntimeError:  # one query that reaches fewer than k points fails its whole batch
            return np.vstack([self._reachable(query, k) for query in queries])
        return ids

    def _reachable(self, query: Vectors, k: int) -> Ids:
        """As many of the k neighbours as the graph reaches from this query."""
        for count in range(min(k, self._index.element_count), 1, -1):
            try:
                return widened(self._index.knn_query(query, count)[0], k)
            except RuntimeError:
                continue
        return widened(self._index.knn_query(query, 1)[0], k)


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [Hnswlib]
