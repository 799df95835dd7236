"""`kd-tree`: one k-d tree, searched best bin first."""

import annbench
from annbench.algorithm import Params
from annbench.kernels.batches import Searcher
from annbench.kernels.bounds import make_sieve
from annbench.kernels.effort import checks_grid, whole_number
from annbench.kernels.fitting import spaces_for_exact
from annbench.kernels.kd import build_kd_forest
from annbench.kernels.kd_search import search_tree
from annbench.kernels.sifting import make_points
from annbench.kernels.space import encode_all


class KdTree(annbench.Algorithm):
    """Exact without a limit on `checks`, approximate with one."""

    name = "kd-tree"
    metrics = ("euclidean", "cosine")
    groups = ("core",)
    exact = {"checks": None}

    def __init__(self, train: annbench.TrainingSet, leaf_size: int | None = None) -> None:
        (self._count, dimensions), threads = train.vectors.shape, train.threads
        if leaf_size is None:
            leaf_size = 64 if dimensions <= 4 else 128
        leaf_size = whole_number("leaf_size", leaf_size)
        space, fine = spaces_for_exact(train, rotate=False)
        codes, facts = encode_all(space, train.vectors, threads)
        tree = build_kd_forest(space, codes, None, 1, leaf_size, train.seed, threads)
        points = make_points(train.vectors, make_sieve(space, facts), fine, threads)
        self._searcher = Searcher((points, tree), dimensions, threads)

    def search(self, queries: annbench.Vectors, k: int, checks: int | None = None) -> annbench.Ids:
        limit = self._count if checks is None else max(whole_number("checks", checks), k)
        return self._searcher.answer(search_tree, queries, k, limit)

    @classmethod
    def query_grid_for(cls, problem: annbench.Problem, build_params: Params) -> annbench.Grid:
        return {"checks": (*checks_grid(problem)[:-1:2], None)}


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [KdTree]
