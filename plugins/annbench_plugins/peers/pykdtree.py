"""pykdtree's k-d tree."""

from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from annbench import Algorithm, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.kdtree_base import KdTreePeer, found_ids, tree_calls
from annbench_plugins.peers.preparation import for_metric

MOST_DIMENSIONS = 127  # it keeps the count in a signed byte


class PyKdTree(KdTreePeer):
    """pykdtree: an exact k-d tree in float32."""

    name = "pykdtree"
    requires = ("pykdtree",)

    def __init__(self, train: TrainingSet, leafsize: int = 16) -> None:
        from pykdtree.kdtree import KDTree

        self._metric, self._threads = train.metric, train.threads
        self._tree = KDTree(for_metric(train.vectors, train.metric), leafsize)
        self._openmp = _openmp_pools()

    def search(self, queries: Vectors, k: int, eps: float = 0.0) -> Ids:
        for pool in self._openmp:  # pykdtree has no argument for threads
            pool.set_num_threads(self._threads)
        queries = for_metric(queries, self._metric)
        ids = self._tree.query(queries, k, eps=eps, sqr_dists=True)[1]
        return found_ids(ids, self._tree.n, k)

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        if problem.dimensions > MOST_DIMENSIONS:
            return f"takes at most {MOST_DIMENSIONS} dimensions"
        return super().skip_reason(problem)

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        return tree_calls(problem, params, "pykdtree.kdtree", "KDTree")


@cache
def _openmp_pools() -> list[Any]:
    """The OpenMP libraries in this process. Finding them takes longer than a small build."""
    return list(ThreadpoolController().select(user_api="openmp").lib_controllers)


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [PyKdTree]
