"""PyNNDescent's neighbour graph."""

from annbench import Algorithm, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.algorithm import Params
from annbench_plugins.peers.common import Peer, too_few_rows, widened
from annbench_plugins.peers.preparation import leading_dimensions

METRICS = {"euclidean": "euclidean", "cosine": "cosine", "ip": "mips"}


class PyNNDescent(Peer):
    """PyNNDescent: a pruned neighbour graph, searched over 8-bit codes and re-ranked."""

    name = "pynndescent"
    requires = ("pynndescent",)
    build_grid = {"neighbours": (30,)}

    def __init__(self, train: TrainingSet, neighbours: int = 30, quantised: bool = True) -> None:
        import numba
        from pynndescent import NNDescent

        self._rows = len(train.vectors)
        quantised = quantised and train.metric != "ip"
        self._index = NNDescent(
            train.vectors,
            metric=METRICS[train.metric],
            n_neighbors=min(neighbours, self._rows - 1),
            quantization="sq8" if quantised else None,
            quantization_dims=leading_dimensions(train.vectors, 0.95) if quantised else None,
            random_state=train.seed,
            n_jobs=min(train.threads, numba.config.NUMBA_NUM_THREADS),
            parallel_batch_queries=train.threads > 1,
        )
        self._index.prepare(compile_search=True)

    def search(self, queries: Vectors, k: int, epsilon: float = 0.1) -> Ids:
        return widened(self._index.query_indices(queries, min(k, self._rows), epsilon), k)

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        return {"epsilon": (0.001, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)}

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        return too_few_rows(problem, 3)


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [PyNNDescent]
