"""SciPy's k-d tree."""

from annbench import Algorithm, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.kdtree_base import KdTreePeer, found_ids, tree_calls
from annbench_plugins.peers.preparation import for_metric


class ScipyKdTree(KdTreePeer):
    """SciPy: an exact k-d tree in float64."""

    name = "scipy-kdtree"
    requires = ("scipy",)

    def __init__(self, train: TrainingSet, leafsize: int = 16) -> None:
        from scipy.spatial import cKDTree

        self._metric, self._threads = train.metric, train.threads
        # Sliding midpoints build faster than medians and search as fast.
        self._tree = cKDTree(for_metric(train.vectors, train.metric), leafsize, balanced_tree=False)

    def search(self, queries: Vectors, k: int, eps: float = 0.0) -> Ids:
        workers = self._threads if len(queries) > 1 else 1  # it starts its threads on each call
        queries = for_metric(queries, self._metric)
        ids = self._tree.query(queries, k, eps=eps, workers=workers)[1]
        return found_ids(ids, self._tree.n, k)

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        return tree_calls(problem, params, "scipy.spatial", "cKDTree")


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [ScipyKdTree]
