"""`kmeans-tree`: the priority-search k-means tree of Muja and Lowe (2009)."""

import math

import annbench
from annbench.kernels.codecs.subsample import ROWS_FOR_AXES
from annbench.kernels.indexes.kmeans_index import KMeansIndex
from annbench.kernels.indexes.kmeans_tree import Shape
from annbench.kernels.search.effort import checks_grid, whole_number
from annbench.plugin.protocol import NARROW, Params
from annbench_plugins.leaf_search import LeafSearch


class KMeansTree(LeafSearch):
    """Recursive k-means, searched through a priority queue on the distance to the centres."""

    name = "kmeans-tree"
    compact_build = {"compact": True}
    kept_choices = ("refine_bits",)
    warm_up_rows = ROWS_FOR_AXES
    metrics = ("euclidean", "cosine", "ip", "hamming")
    vector_types = ("float32", *NARROW, "bits")
    groups = ("core",)
    reentrant = True
    copy_on_write = True
    build_grid = {"spill": (False, True)}
    _index: KMeansIndex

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
        refine_bits: int | None = None,
    ) -> None:
        if leaf_size is None:
            leaf_size = max(32, round(math.sqrt(len(train.vectors)) / 4))
        shape = Shape(
            whole_number("branching", branching, least=2),
            whole_number("iterations", iterations, least=0),
            whole_number("leaf_size", leaf_size),
            spill,
        )
        self._index = KMeansIndex(train, shape, components, copy_rows, compact, bits, refine_bits)

    def search_filtered(
        self,
        queries: annbench.Vectors,
        k: int,
        filter: annbench.Filter,
        checks: int | None = None,
        rerank: int | None = None,
    ) -> annbench.Ids:
        return self._index.search_filtered(queries, k, filter, checks, rerank)

    def insert(self, train: annbench.TrainingSet, rows: annbench.Ids) -> bool:
        return self._take(self._index.updated(train, rows, inserted=True))

    def delete(self, train: annbench.TrainingSet, rows: annbench.Ids) -> bool:
        return self._take(self._index.updated(train, rows, inserted=False))

    def _take(self, updated: KMeansIndex | None) -> bool:
        self._index = updated or self._index
        return updated is not None

    @classmethod
    def build_grid_for(cls, problem: annbench.Problem) -> annbench.Grid:
        """Spilling doubles the codes, which would nearly match so many rows of bytes."""
        many = (
            problem.vector_type in ("uint8", "int8") and problem.rows * problem.dimensions > 2**29
        )
        return {"spill": (False,)} if many else cls.build_grid

    @classmethod
    def query_grid_for(cls, problem: annbench.Problem, build_params: Params) -> annbench.Grid:
        return {"checks": checks_grid(problem, 2 if build_params.get("spill") else 1)}


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [KMeansTree]
