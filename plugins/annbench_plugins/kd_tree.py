"""`kd-tree`: one k-d tree, searched best bin first."""

import annbench
from annbench.algorithm import Params
from annbench.kernels.batches import answer
from annbench.kernels.bounds import exact_points
from annbench.kernels.effort import checks_grid, whole_number
from annbench.kernels.fitting import space_for_exact
from annbench.kernels.kd import build_kd_forest
from annbench.kernels.kd_search import search_tree
from annbench.kernels.memory import frozen
from annbench.kernels.space import encode_all


class KdTree(annbench.Algorithm):
    """Exact without a limit on `checks`, approximate with one."""

    name = "kd-tree"
    metrics = ("euclidean", "cosine")
    groups = ("core",)

    def __init__(self, train: annbench.TrainingSet, leaf_size: int | None = None) -> None:
        vectors, self._threads = frozen(train.vectors), train.threads
        if leaf_size is None:
            leaf_size = 32 if vectors.shape[1] <= 4 else 128
        leaf_size = whole_number("leaf_size", leaf_size)
        space = space_for_exact(train, rotate=False)
        coded = encode_all(space, vectors, train.threads)
        self._tree = build_kd_forest(
            space, coded.codes, None, 1, leaf_size, train.seed, train.threads
        )
        self._points = exact_points(space, vectors, coded, self._tree.leaves.panels)

    def search(self, queries: annbench.Vectors, k: int, checks: int | None = None) -> annbench.Ids:
        points = self._points
        limit = len(points.vectors) if checks is None else max(whole_number("checks", checks), k)
        arguments = points, self._tree, limit
        return answer(search_tree, arguments, points.space, queries, k, self._threads)

    @classmethod
    def query_grid_for(cls, problem: annbench.Problem, build_params: Params) -> annbench.Grid:
        return {"checks": (*checks_grid(problem)[:-1:2], None)}


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [KdTree]
