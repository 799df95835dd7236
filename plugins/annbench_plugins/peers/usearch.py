"""USearch's HNSW graph."""

from typing import Any

import numpy as np

from annbench import Algorithm, Ids, TrainingSet, Vectors, hookimpl
from annbench_plugins.peers.common import GraphPeer, widened
from annbench_plugins.peers.preparation import fits_16_bits

METRICS = {"euclidean": "l2sq", "cosine": "cos", "ip": "ip"}


class Usearch(GraphPeer):
    """USearch: an HNSW graph, over float16 vectors where those are precise enough."""

    name = "usearch"
    requires = ("usearch",)
    beam = "expansion_search"
    build_grid = {"connectivity": (16,), "expansion_add": (128,)}

    def __init__(
        self,
        train: TrainingSet,
        connectivity: int = 16,
        expansion_add: int = 128,
        dtype: str | None = None,
    ) -> None:
        from usearch.index import Index

        self._threads = train.threads
        self._index: Any = Index(
            ndim=train.vectors.shape[1],
            metric=METRICS[train.metric],
            dtype=dtype or ("f16" if fits_16_bits(train.vectors) else "f32"),
            connectivity=connectivity,
            expansion_add=expansion_add,
        )
        self._index.add(np.arange(len(train.vectors)), train.vectors, threads=train.threads)

    def search(self, queries: Vectors, k: int, expansion_search: int = 64) -> Ids:
        self._index.expansion_search = expansion_search
        matches = self._index.search(queries, k, threads=self._threads)
        ids: Ids = matches.keys.view(np.int64)
        if len(queries) == 1:  # answered with one row, cut to what was found
            return widened(ids[None], k)
        ids[np.arange(k) >= matches.counts[:, None]] = -1
        return ids


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [Usearch]
