"""`graph`: a proximity graph over quantised vectors."""

import annbench
from annbench.algorithm import Params
from annbench.kernels.batches import answer
from annbench.kernels.effort import doublings, whole_number
from annbench.kernels.graph import search_graph
from annbench.kernels.graph_building import build_graph
from annbench.kernels.ranking import Ranking
from annbench.kernels.simd import LINE


class Graph(annbench.Algorithm):
    """Each point links to near points in all directions; a beam of the best walks the links."""

    name = "graph"
    metrics = ("euclidean", "cosine", "ip")

    def __init__(
        self, train: annbench.TrainingSet, degree: int = 32, components: int | None = None
    ) -> None:
        degree = min(whole_number("degree", degree, least=2), len(train.vectors) + 1)
        self._ranking = ranking = Ranking(train, components, multiple=LINE)
        self._graph = build_graph(
            ranking.space, *ranking.encode(), degree, train.seed, train.threads
        )

    def search(self, queries: annbench.Vectors, k: int, beam: int = 64) -> annbench.Ids:
        ranking, (count, degree) = self._ranking, self._graph.edges.shape
        beam = min(max(whole_number("beam", beam), (k + 1) // 2), count)
        candidates = ranking.candidates(k, beam * degree)
        arguments = ranking.space, self._graph, ranking.rows, beam, candidates
        return answer(search_graph, arguments, ranking.space, queries, k, ranking.threads)

    @classmethod
    def query_grid_for(cls, problem: annbench.Problem, build_params: Params) -> annbench.Grid:
        return {"beam": doublings(problem.k * 0.7, min(problem.rows, max(1024, 16 * problem.k)))}


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [Graph]
