"""USearch's HNSW graph."""

from pathlib import Path
from typing import Any, Self

import numpy as np

from annbench import Algorithm, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import FILE, GraphPeer, widened
from annbench_plugins.peers.preparation import fits_16_bits

METRICS = {"euclidean": "l2sq", "cosine": "cos", "ip": "ip", "hamming": "hamming"}


class Usearch(GraphPeer):
    """USearch: an HNSW graph, over float16 vectors where those are precise enough."""

    name = "usearch"
    requires = ("usearch",)
    metrics, vector_types = tuple(METRICS), ("float32", "bits")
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

        self._threads, bits = train.threads, train.metric == "hamming"
        self._index: Any = Index(
            ndim=train.vectors.shape[1] * (8 if bits else 1),
            metric=METRICS[train.metric],
            dtype=dtype or ("b1" if bits else "f16" if fits_16_bits(train.vectors) else "f32"),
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

    def insert(self, train: TrainingSet, rows: Ids) -> bool:
        if (
            self.describe()["dtype"] == "f16"
            and abs(train.vectors[rows]).max() > np.finfo(np.float16).max / 2
        ):
            return False
        self._index.add(rows, train.vectors[rows], threads=train.threads)
        return True

    def delete(self, train: TrainingSet, rows: Ids) -> bool:
        self._index.remove(rows, threads=train.threads)
        return True

    def describe(self) -> Params:
        return {"dtype": self._index.dtype.name.lower()}

    def save(self, folder: Path, train: TrainingSet) -> None:
        self._index.save(folder / FILE)

    @classmethod
    def load(cls, folder: Path, train: TrainingSet) -> Self | None:
        from usearch.index import Index

        self = cls.__new__(cls)
        self._threads, self._index = train.threads, Index.restore(folder / FILE)
        return self

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        return f"""
from usearch.index import Index
own = Index(
    ndim={problem.dimensions * (8 if problem.metric == "hamming" else 1)},
    metric={METRICS[problem.metric]!r}, dtype={params["dtype"]!r},
    connectivity={params["connectivity"]}, expansion_add={params["expansion_add"]},
    expansion_search={params["expansion_search"]},
)
own.add(None, vectors)
rows = own.search(queries, {problem.k}).keys
own.save("my-index.usearch")
"""


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [Usearch]
