"""faiss's HNSW graph."""

from annbench import Algorithm, Filter, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import GraphPeer
from annbench_plugins.peers.faiss_base import FaissPeer, faiss_calls, hnsw_efforts_line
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

    def search_filtered(self, queries: Vectors, k: int, filter: Filter, efSearch: int = 64) -> Ids:
        make = self._faiss.SearchParametersHNSW
        return self._search_selected(
            queries, k, filter, lambda sel: make(sel=sel, efSearch=max(efSearch, k))
        )

    def describe(self) -> Params:
        return {"storage": "SQfp16" if isinstance(self._index, self._faiss.IndexHNSWSQ) else "Flat"}

    def _find_parts(self) -> None:
        self._graph = self._index.hnsw

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        return faiss_calls(
            problem,
            f"own = faiss.IndexHNSWSQ(d, faiss.ScalarQuantizer.QT_fp16, {params['M']}, metric)"
            if params.get("storage") == "SQfp16"
            else f"own = faiss.IndexHNSWFlat(d, {params['M']}, metric)",
            hnsw_efforts_line(params),
        )


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [FaissHnsw]
