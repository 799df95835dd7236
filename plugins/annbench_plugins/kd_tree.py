"""`kd-tree`: one k-d tree, searched best bin first."""

import annbench
from annbench.kernels.codecs.bounds import make_bound
from annbench.kernels.codecs.encoding import encode_all
from annbench.kernels.codecs.subsample import described
from annbench.kernels.codecs.training import train_for_exact
from annbench.kernels.indexes.kd import build_kd_forest
from annbench.kernels.indexes.kd_search import search_tree
from annbench.kernels.indexes.points import Points
from annbench.kernels.search.batches import Searcher
from annbench.kernels.search.effort import checks_grid, whole_number
from annbench.kernels.search.filter_refine import make_exact_store
from annbench.plugin.protocol import Params
from annbench_plugins.built_in import BuiltIn

_AT_ONCE = 256
"""Queries share no work here, and the state of so many stays in the cache."""


class KdTree(BuiltIn):
    """Exact without a limit on `checks`, approximate with one."""

    name = "kd-tree"
    metrics = ("euclidean", "cosine", "manhattan")
    groups = ("core",)
    exact = {"checks": None}

    def __init__(self, train: annbench.TrainingSet, leaf_size: int | None = None) -> None:
        (self._count, dimensions), threads = train.vectors.shape, train.threads
        if leaf_size is None:
            leaf_size = 32 if dimensions <= 4 else 128
        leaf_size = whole_number("leaf_size", leaf_size)
        codec, fine, _ = train_for_exact(train, rotate=False)
        codes, statistics = encode_all(codec, train.vectors, threads)
        tree = build_kd_forest(Points(codec, codes, None, codec, train.seed, threads), 1, leaf_size)
        points = make_exact_store(train.vectors, make_bound(codec, statistics), fine, threads)
        self._searcher = Searcher((points, tree), dimensions, threads)

    def search(self, queries: annbench.Vectors, k: int, checks: int | None = None) -> annbench.Ids:
        limit = self._count if checks is None else max(whole_number("checks", checks), k)
        return self._searcher.answer(search_tree, queries, k, (limit,), _AT_ONCE)

    def describe(self) -> Params:
        return described(self._searcher.index[0].coarse.codec)

    @classmethod
    def query_grid_for(cls, problem: annbench.Problem, build_params: Params) -> annbench.Grid:
        return {"checks": (*checks_grid(problem)[:-1:2], None)}


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [KdTree]
