"""faiss's HNSW graph."""

from annbench import Algorithm, Ids, TrainingSet, Vectors, hookimpl
from annbench_plugins.peers.common import GraphPeer
from annbench_plugins.peers.faiss_base import FaissPeer
from annbench_plugins.peers.preparation import fits_16_bits, for_metric


class FaissHnsw(FaissPeer, GraphPeer):
    """faiss: an HNSW graph, over float16 vectors where those are precise enough."""

    name = "faiss-hnsw"
    beam = "efSearch"
    build_grid = {"M": (16,), "efConstruction": (128,)}

    def __init__(self, train: TrainingSet, M: int = 16, efConstruction: int = 128) -> None:
        super().__init__(train)
        faiss, vectors = self._faiss, for_metric(train.vectors, train.metric)
        if fits_16_bits(vectors):
            half = faiss.ScalarQuantizer.QT_fp16
            self._index = faiss.IndexHNSWSQ(vectors.shape[1], half, M, self._metric)
        else:
            self._index = faiss.IndexHNSWFlat(vectors.shape[1], M, self._metric)
        self._graph = self._index.hnsw
        self._graph.efConstruction = efConstruction
        self._graph.rng = faiss.RandomGenerator(train.seed)
        self._index.add(vectors)

    def search(self, queries: Vectors, k: int, efSearch: int = 64) -> Ids:
        if self._effort != (effort := max(efSearch, k)):
            self._graph.efSearch = self._effort = effort
        return self._search(queries, k)


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [FaissHnsw]
