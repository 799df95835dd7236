"""`graph`: a proximity graph over quantised vectors."""

from functools import partial

import annbench
from annbench.kernels.indexes.approximate import ApproximateIndex
from annbench.kernels.indexes.graph import search_graph
from annbench.kernels.indexes.graph_building import build_graph
from annbench.kernels.search.effort import doublings, whole_number
from annbench.kernels.simd.vector import LINE
from annbench.plugin.protocol import Params
from annbench_plugins.released import Migrating


class Graph(Migrating):
    """Each point links to near points in all directions; a beam of the best walks the links."""

    name = "graph"
    compact_build = {"copy_rows": False}
    metrics = ("euclidean", "cosine", "ip")

    def __init__(
        self,
        train: annbench.TrainingSet,
        degree: int = 48,
        components: int | None = None,
        copy_rows: bool | None = None,
    ) -> None:
        degree = min(whole_number("degree", degree, least=2), len(train.vectors) + 1)
        build = partial(build_graph, degree=degree, seed=train.seed, threads=train.threads)
        self._index = ApproximateIndex(train, build, components, copy_rows, multiple=LINE)
        self._shape = len(train.vectors), degree

    def search(self, queries: annbench.Vectors, k: int, beam: int = 64) -> annbench.Ids:
        ranking, (count, degree) = self._index, self._shape
        beam = min(max(whole_number("beam", beam), (k + 1) // 2), count)
        candidates = ranking.candidates(k, beam * degree)
        return ranking.searcher.answer(search_graph, queries, k, beam, candidates)

    def describe(self) -> Params:
        return self._index.describe()

    @classmethod
    def query_grid_for(cls, problem: annbench.Problem, build_params: Params) -> annbench.Grid:
        return {"beam": doublings(problem.k * 0.7, min(problem.rows, max(1024, 16 * problem.k)))}


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [Graph]
