"""PyNNDescent's neighbour graph."""

from annbench import Algorithm, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import Peer, beam_widths, too_few_rows, widened
from annbench_plugins.peers.preparation import leading_dimensions

METRICS = {"euclidean": "euclidean", "cosine": "cosine", "ip": "mips"}
QUANTISED_ROWS = 20_000
"""The search over 8-bit codes takes minutes to compile, once; on less data it gains too little."""


class PyNNDescent(Peer):
    """PyNNDescent: a pruned neighbour graph, searched over 8-bit codes if the data is large."""

    name = "pynndescent"
    requires = ("pynndescent",)

    def __init__(
        self, train: TrainingSet, n_neighbors: int = 30, quantization: str | None = None
    ) -> None:
        from pynndescent import NNDescent

        self._rows, self._quantised = len(train.vectors), bool(quantization)
        self._index = NNDescent(
            train.vectors,
            metric=METRICS[train.metric],
            n_neighbors=min(n_neighbors, self._rows - 1),
            quantization=quantization,
            quantization_dims=leading_dimensions(train.vectors, 0.92) if quantization else None,
            random_state=train.seed,
            n_jobs=train.threads,
            parallel_batch_queries=train.threads > 1,
        )
        self._index.prepare()

    def search(
        self, queries: Vectors, k: int, epsilon: float = 0.1, candidate_width: int = 0
    ) -> Ids:
        count = min(k, self._rows)
        beam = max(candidate_width, count) if self._quantised and candidate_width else None
        return widened(self._index.query_indices(queries, count, epsilon, candidate_width=beam), k)

    def describe(self) -> Params:
        return {"quantization_dims": self._index.quantization_dims}

    @classmethod
    def build_grid_for(cls, problem: Problem) -> Grid:
        return {
            "n_neighbors": (30,),
            "quantization": ("sq8" if problem.rows >= QUANTISED_ROWS else None,),
        }

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        if build_params.get("quantization"):
            # Its guide: an inner-product search needs a far smaller epsilon.
            slack = 0.01 if problem.metric == "ip" else 0.05
            return {"epsilon": (0.0, slack), "candidate_width": beam_widths(problem)}
        return {"epsilon": (0.0, 0.005, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0)}

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        return too_few_rows(problem, 3)

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        width = f", candidate_width={params['candidate_width']}" * bool(
            params["quantization"] and params["candidate_width"]
        )
        return f"""
from pynndescent import NNDescent
own = NNDescent(
    vectors, metric={METRICS[problem.metric]!r}, n_neighbors={params["n_neighbors"]},
    quantization={params["quantization"]!r}, quantization_dims={params["quantization_dims"]},
)
rows = own.query_indices(queries, {problem.k}, {params["epsilon"]}{width})
"""


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [PyNNDescent]
