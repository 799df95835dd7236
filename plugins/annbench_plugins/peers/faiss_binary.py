"""faiss's indexes of packed bits."""

from typing import Any

import numpy as np

from annbench import Algorithm, Filter, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import (
    GraphPeer,
    by_filter,
    cluster_count,
    probe_counts,
    usable_clusters,
)
from annbench_plugins.peers.faiss_base import FaissPeer, faiss_calls, hnsw_efforts_line
from annbench_plugins.peers.preparation import sample


class _Binary(FaissPeer):
    metrics, vector_types = ("hamming",), ("bits",)


class FaissBinaryFlat(_Binary):
    """faiss: exact search of bits."""

    name = "faiss-binary-flat"
    exact = True

    def __init__(self, train: TrainingSet) -> None:
        super().__init__(train)
        self._index = self._faiss.IndexBinaryFlat(8 * train.vectors.shape[1])
        self._index.add(train.vectors)

    def search(self, queries: Vectors, k: int) -> Ids:
        return self._search(queries, k)

    def search_filtered(self, queries: Vectors, k: int, filter: Filter) -> Ids:
        assert self._attributes is not None
        size = self._index.code_size
        stored = self._faiss.rev_swig_ptr(self._index.xb.data(), self._index.ntotal * size).reshape(
            -1, size
        )

        def search(some: Vectors, rows: Ids) -> Any:
            return np.append(rows, -1)[self._faiss.knn_hamming(some, stored[rows], k)[1]]

        return by_filter(self._attributes, filter, queries, k, search)

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        return faiss_calls(problem, "own = faiss.IndexBinaryFlat(d)")


class FaissBinaryIvf(_Binary):
    """faiss: an inverted file of bits."""

    name = "faiss-binary-ivf"

    def __init__(self, train: TrainingSet, nlist: int | None = None) -> None:
        super().__init__(train)
        rows, bits = len(train.vectors), 8 * train.vectors.shape[1]
        nlist = usable_clusters(nlist or cluster_count(rows, 2.5), rows)
        self._index = self._faiss.IndexBinaryIVF(self._faiss.IndexBinaryFlat(bits), bits, nlist)
        self._index.cp.seed, self._index.cp.min_points_per_centroid = train.seed % 2**31, 1
        self._index.train(sample(train.vectors, 64 * nlist, train.seed))
        self._index.add(train.vectors)

    def search(self, queries: Vectors, k: int, nprobe: int = 32) -> Ids:
        if self._effort != nprobe:
            self._index.nprobe = self._effort = nprobe
        return self._search(queries, k)

    def insert(self, train: TrainingSet, rows: Ids) -> bool:
        self._index.add_with_ids(train.vectors[rows], rows.astype(np.int64))
        return True

    def delete(self, train: TrainingSet, rows: Ids) -> bool:
        self._index.remove_ids(rows.astype(np.int64))
        return True

    @classmethod
    def build_grid_for(cls, problem: Problem) -> Grid:
        return {"nlist": tuple(cluster_count(problem.rows, per_root) for per_root in (2.5, 6))}

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        return {
            "nprobe": probe_counts(
                problem, build_params.get("nlist") or cluster_count(problem.rows, 2.5)
            )
        }

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        making = f"own = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(d), d, {params['nlist']})"
        return faiss_calls(problem, making, f"own.nprobe = {params['nprobe']}")


class FaissBinaryHnsw(_Binary, GraphPeer):
    """faiss: an HNSW graph of bits."""

    name = "faiss-binary-hnsw"
    beam = "efSearch"
    build_grid = {"M": (16,), "efConstruction": (128,)}

    def __init__(self, train: TrainingSet, M: int = 16, efConstruction: int = 128) -> None:
        super().__init__(train)
        self._index = self._faiss.IndexBinaryHNSW(8 * train.vectors.shape[1], M)
        self._index.hnsw.efConstruction = efConstruction
        self._index.hnsw.rng = self._faiss.RandomGenerator(train.seed)
        self._index.add(train.vectors)

    def search(self, queries: Vectors, k: int, efSearch: int = 64) -> Ids:
        if self._effort != (effort := max(efSearch, k)):
            self._index.hnsw.efSearch = self._effort = effort
        return self._search(queries, k)

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        return faiss_calls(
            problem, f"own = faiss.IndexBinaryHNSW(d, {params['M']})", hnsw_efforts_line(params)
        )


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [FaissBinaryFlat, FaissBinaryIvf, FaissBinaryHnsw]
