"""hnswlib, the original HNSW."""

from pathlib import Path
from typing import Any, Self

import numpy as np

from annbench import Algorithm, Filter, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import FILE, GraphPeer, by_filter, mask_of, widened

SPACES = {"euclidean": "l2", "cosine": "cosine", "ip": "ip"}


class Hnswlib(GraphPeer):
    """hnswlib: an HNSW graph over float32 vectors."""

    name = "hnswlib"
    requires = ("hnswlib",)
    thread_safe = True
    build_grid = {"M": (16,), "ef_construction": (128,)}

    def __init__(self, train: TrainingSet, M: int = 16, ef_construction: int = 128) -> None:
        import hnswlib

        self._attributes, (rows, dimensions) = train.attributes, train.vectors.shape
        self._index = hnswlib.Index(SPACES[train.metric], dimensions)
        self._index.init_index(rows, M, ef_construction, train.seed)
        self._index.set_num_threads(train.threads)
        self._index.add_items(train.vectors)

    def search(self, queries: Vectors, k: int, ef: int = 64) -> Ids:
        self._index.set_ef(ef)
        return self._query(queries, k)

    def _query(self, queries: Vectors, k: int, **filter: Any) -> Ids:
        try:
            ids: Ids = self._index.knn_query(queries, k, **filter)[0].view(np.int64)
        except RuntimeError:  # one query that reaches fewer than k points fails its whole batch
            return np.vstack([self._reachable(query, k, filter) for query in queries])
        return ids

    def _reachable(self, query: Vectors, k: int, filter: Params) -> Ids:
        """As many of the k neighbours as the graph reaches from this query."""
        for count in range(min(k, self._index.element_count), 0, -1):
            try:
                return widened(self._index.knn_query(query, count, **filter)[0], k)
            except RuntimeError:
                continue
        return np.full((1, k), -1)

    def search_filtered(self, queries: Vectors, k: int, filter: Filter, ef: int = 64) -> Ids:
        """hnswlib asks Python about each point, so its guide advises one thread."""
        attributes = self._attributes
        assert attributes is not None
        self._index.set_ef(ef)

        def search(some: Vectors, rows: Ids) -> Ids:
            passes = mask_of(rows, attributes.rows).data.__getitem__
            return widened(self._query(some, min(k, len(rows)), num_threads=1, filter=passes), k)

        return by_filter(attributes, filter, queries, k, search)

    def insert(self, train: TrainingSet, rows: Ids) -> bool:
        """A deleted point's number is used again, which makes hnswlib link it anew."""
        if len(train.vectors) > self._index.max_elements:
            self._index.resize_index(len(train.vectors) * 9 // 8)
        self._index.add_items(train.vectors[rows], rows)
        self._attributes = train.attributes
        return True

    def delete(self, train: TrainingSet, rows: Ids) -> bool:
        for row in rows.tolist():
            self._index.mark_deleted(row)
        self._attributes = train.attributes
        return True

    def save(self, folder: Path, train: TrainingSet) -> None:
        self._index.save_index(str(folder / FILE))

    @classmethod
    def load(cls, folder: Path, train: TrainingSet) -> Self | None:
        import hnswlib

        self = cls.__new__(cls)
        self._attributes, self._index = (
            train.attributes,
            hnswlib.Index(SPACES[train.metric], train.vectors.shape[1]),
        )
        self._index.load_index(str(folder / FILE))
        self._index.set_num_threads(train.threads)
        return self

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        return f"""
import hnswlib
own = hnswlib.Index({SPACES[problem.metric]!r}, vectors.shape[1])
own.init_index(len(vectors), M={params["M"]}, ef_construction={params["ef_construction"]})
own.add_items(vectors)
own.set_ef({params["ef"]})
rows, _ = own.knn_query(queries, {problem.k})
own.save_index("my-index.hnswlib")
"""


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [Hnswlib]
