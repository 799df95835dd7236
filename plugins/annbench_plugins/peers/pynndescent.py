"""PyNNDescent's neighbour graph."""

from annbench import Algorithm, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.algorithm import Params
from annbench_plugins.peers.common import Peer, beam_widths, too_few_rows, widened
from annbench_plugins.peers.preparation import leading_dimensions

METRICS = {"euclidean": "euclidean", "cosine": "cosine", "ip": "mips"}


class PyNNDescent(Peer):
    """PyNNDescent: a pruned neighbour graph, searched over 8-bit codes and re-ranked."""

    name = "pynndescent"
    requires = ("pynndescent",)
    build_grid = {"neighbours": (30,)}

    def __init__(self, train: TrainingSet, neighbours: int = 30, variance: float = 0.92) -> None:
        from pynndescent import NNDescent

        self._rows = len(train.vectors)
        self._index = NNDescent(
            train.vectors,
            metric=METRICS[train.metric],
            n_neighbors=min(neighbours, self._rows - 1),
            quantization="sq8",
            quantization_dims=leading_dimensions(train.vectors, variance),
            random_state=train.seed,
            n_jobs=train.threads,
            parallel_batch_queries=train.threads > 1,
        )
        self._index.prepare()

    def search(self, queries: Vectors, k: int, epsilon: float = 0.0, width: int = 64) -> Ids:
        count = min(k, self._rows)
        ids = self._index.query_indices(queries, count, epsilon, candidate_width=max(width, count))
        return widened(ids, k)

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        return {"epsilon": (0.0, 0.05, 0.1), "width": beam_widths(problem)}

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        return too_few_rows(problem, 3)


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [PyNNDescent]
