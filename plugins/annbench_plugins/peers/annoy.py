"""Annoy's forest of random hyperplanes."""

from pathlib import Path
from typing import Literal, Self

import numpy as np

from annbench import Algorithm, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench._util.threads import each
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import (
    FILE,
    Peer,
    doublings,
)

METRICS: dict[str, Literal["euclidean", "angular", "dot"]] = {
    "euclidean": "euclidean",
    "cosine": "angular",
    "ip": "dot",
}
TREES = 50


class Annoy(Peer):
    """Annoy: a forest of trees that split on random hyperplanes."""

    name = "annoy"
    requires = ("annoy",)
    thread_safe = True
    reentrant = True
    build_grid = {"n_trees": (TREES,)}

    def __init__(self, train: TrainingSet, n_trees: int = TREES) -> None:
        from annoy import AnnoyIndex

        self._threads = train.threads
        self._index = AnnoyIndex(train.vectors.shape[1], METRICS[train.metric])
        self._index.set_seed(train.seed % (2**31 - 1) + 1)  # its generator must not start at 0
        for row, vector in enumerate(train.vectors):
            self._index.add_item(row, vector.tolist())  # Annoy reads lists faster than arrays
        self._index.build(n_trees, n_jobs=train.threads)

    def search(self, queries: Vectors, k: int, search_k: int = 10_000) -> Ids:
        ids = np.full((len(queries), k), -1, np.int32)

        def answer(rows: range) -> None:
            for row in rows:
                found = self._index.get_nns_by_vector(queries[row].tolist(), k, search_k)
                ids[row, : len(found)] = found

        # Annoy has no batch call, but it releases the GIL.
        threads = max(min(self._threads, len(queries)), 1)
        each(answer, [range(at, len(queries), threads) for at in range(threads)], threads)
        return ids

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        # search_k counts a point once for each tree that offers it.
        everything = problem.rows * build_params.get("n_trees", TREES)
        return {"search_k": doublings(max(200, 20 * problem.k), min(everything, 1_000_000))}

    def save(self, folder: Path, train: TrainingSet) -> None:
        self._index.save(str(folder / FILE))

    @classmethod
    def load(cls, folder: Path, train: TrainingSet) -> Self | None:
        from annoy import AnnoyIndex

        self = cls.__new__(cls)
        self._threads, self._index = (
            train.threads,
            AnnoyIndex(train.vectors.shape[1], METRICS[train.metric]),
        )
        self._index.load(str(folder / FILE))
        return self

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        return f"""
from annoy import AnnoyIndex
own = AnnoyIndex(vectors.shape[1], {METRICS[problem.metric]!r})
for row, vector in enumerate(vectors):
    own.add_item(row, vector.tolist())
own.build({params["n_trees"]})
rows = [own.get_nns_by_vector(q, {problem.k}, {params["search_k"]}) for q in queries.tolist()]
own.save("my-index.annoy")
"""


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [Annoy]
