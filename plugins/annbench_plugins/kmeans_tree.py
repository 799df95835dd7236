"""`kmeans-tree`: the priority-search k-means tree of Muja and Lowe (2009)."""

import math
from functools import partial

import annbench
from annbench.kernels.codecs.subsample import ROWS_FOR_AXES
from annbench.kernels.indexes.approximate import LeafIndex
from annbench.kernels.indexes.kmeans_tree import Shape, build_kmeans_tree, search_kmeans_tree
from annbench.kernels.search.effort import checks_grid, whole_number
from annbench.plugin.protocol import Params
from annbench_plugins.leaf_search import LeafSearch


class _Index(LeafIndex):
    kernel = search_kmeans_tree


class _SpilledIndex(_Index):
    counted = 2


class KMeansTree(LeafSearch):
    """Recursive k-means, searched through a priority queue on the distance to the centres."""

    name = "kmeans-tree"
    compact_build = {"compact": True}
    warm_up_rows = ROWS_FOR_AXES
    metrics = ("euclidean", "cosine", "ip")
    groups = ("core",)
    build_grid = {"spill": (False, True)}

    def __init__(
        self,
        train: annbench.TrainingSet,
        branching: int = 4096,
        iterations: int = 8,
        leaf_size: int | None = None,
        spill: bool = False,
        components: int | None = None,
        copy_rows: bool | None = None,
        compact: bool = False,
        bits: int | None = None,
    ) -> None:
        if leaf_size is None:
            leaf_size = max(32, round(math.sqrt(len(train.vectors)) / 4))
        shape = Shape(
            whole_number("branching", branching, least=2),
            whole_number("iterations", iterations, least=0),
            whole_number("leaf_size", leaf_size),
            spill,
        )
        build = partial(build_kmeans_tree, shape=shape)
        self._index = (_SpilledIndex if spill else _Index)(
            train, build, components, copy_rows, compact, bits
        )

    @classmethod
    def query_grid_for(cls, problem: annbench.Problem, build_params: Params) -> annbench.Grid:
        return {"checks": checks_grid(problem, 2 if build_params.get("spill") else 1)}


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [KMeansTree]
