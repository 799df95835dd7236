"""`kd-tree`: one k-d tree, searched best bin first."""

from functools import partial

import annbench
from annbench.kernels.codecs.bounds import make_bound
from annbench.kernels.codecs.encoding import encode_all
from annbench.kernels.codecs.subsample import described
from annbench.kernels.codecs.training import train_for_exact
from annbench.kernels.indexes.kd import build_kd_forest
from annbench.kernels.indexes.kd_floats import build_float_tree, fits_floats, search_floats
from annbench.kernels.indexes.kd_index import KdIndex
from annbench.kernels.indexes.kd_search import search_tree
from annbench.kernels.indexes.points import Points
from annbench.kernels.search.batches import Searcher
from annbench.kernels.search.candidates import most_queries
from annbench.kernels.search.effort import checks_grid, whole_number
from annbench.kernels.search.filter_refine import make_exact_store
from annbench.plugin.protocol import Params
from annbench_plugins.built_in import BuiltIn

_AT_ONCE = 256
"""Queries share no work here, and the state of so many stays in the cache."""


class KdTree(BuiltIn):
    """Exact without a limit on `checks`, approximate with one."""

    name = "kd-tree"
    reentrant = True
    metrics = ("euclidean", "cosine", "manhattan")
    groups = ("core",)
    exact = {"checks": None}

    _approximate: KdIndex | None = None
    """Serves a search with `checks`, where the exact search's own codes would be slow for it."""

    def __init__(self, train: annbench.TrainingSet, leaf_size: int | None = None) -> None:
        self._count, dimensions = train.vectors.shape
        if leaf_size is None:
            leaf_size = 64 if dimensions <= 4 else 128
        leaf_size = whole_number("leaf_size", leaf_size)
        build_tree = partial(build_kd_forest, trees=1, leaf_size=leaf_size)
        codec, fine, _ = train_for_exact(train, rotate=False)
        self._codec = codec
        self._in_floats = fits_floats(codec, train.vectors)
        if self._in_floats:
            index: tuple[object, ...] = (build_float_tree(codec, train, leaf_size),)
        else:
            codes, statistics = encode_all(codec, train.vectors, train.threads)
            bound = make_bound(codec, statistics)
            tree = build_tree(Points(codec, codes, None, codec, train.seed, train.threads))
            index = make_exact_store(train.vectors, bound, fine, train.threads), tree
        self._searcher = Searcher(index, dimensions, train.threads)
        if not self._in_floats and train.metric != "manhattan":
            # Exact search needs codes whose costs are lower bounds. Shorter ones, whose costs
            # are estimates, rank a few leaves far sooner, so the tree is grown on those too.
            self._approximate = KdIndex(
                train, build_tree, components=None, copy_rows=None, compact=False
            )

    def search(self, queries: annbench.Vectors, k: int, checks: int | None = None) -> annbench.Ids:
        limit = self._count if checks is None else max(whole_number("checks", checks), k)
        if self._approximate and limit < self._count:
            return self._approximate.search(queries, k, checks, None)
        search = search_floats if self._in_floats else search_tree
        return self._searcher.answer(
            search, queries, k, (limit,), min(_AT_ONCE, most_queries(k + 1))
        )

    def describe(self) -> Params:
        return described(self._codec)

    @classmethod
    def query_grid_for(cls, problem: annbench.Problem, build_params: Params) -> annbench.Grid:
        return {"checks": (*checks_grid(problem)[:-1:2], None)}


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [KdTree]
