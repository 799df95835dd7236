"""`kd-forest`: randomised k-d trees (Silpa-Anan and Hartley 2008; Muja and Lowe 2014)."""

from functools import partial

import annbench
from annbench.kernels.indexes.kd import build_kd_forest
from annbench.kernels.indexes.kd_index import KdIndex
from annbench.kernels.search.effort import checks_grid, whole_number
from annbench.plugin.protocol import Params
from annbench_plugins.leaf_search import LeafSearch

_Index = KdIndex
"""The name under which the pickles of 0.2.0 hold it."""


class KdForest(LeafSearch):
    """Randomised k-d trees on the principal axes, searched through one priority queue."""

    name = "kd-forest"
    metrics = ("euclidean", "cosine")
    groups = ("core",)

    def __init__(
        self,
        train: annbench.TrainingSet,
        trees: int = 4,
        leaf_size: int = 128,
        components: int | None = None,
        copy_rows: bool | None = None,
        compact: bool = False,
        bits: int = 8,
    ) -> None:
        build = partial(
            build_kd_forest,
            trees=whole_number("trees", trees),
            leaf_size=whole_number("leaf_size", leaf_size),
        )
        self._index = KdIndex(train, build, components, copy_rows, compact, bits)

    @classmethod
    def query_grid_for(cls, problem: annbench.Problem, build_params: Params) -> annbench.Grid:
        return {"checks": checks_grid(problem)}


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [KdForest]
