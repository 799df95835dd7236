"""SymphonyQG, from the RaBitQ library."""

from pathlib import Path
from typing import Literal, Self

from annbench import Algorithm, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import (
    FILE,
    GraphPeer,
    padding_line,
    too_few_rows,
)
from annbench_plugins.peers.preparation import zero_padded

METRICS: dict[str, Literal["l2", "cosine", "ip"]] = {
    "euclidean": "l2",
    "cosine": "cosine",
    "ip": "ip",
}
LEAST_DIMENSIONS = 64
MOST_DIMENSIONS = 65_536
DEGREE = 32


class SymphonyQG(GraphPeer):
    """SymphonyQG: a graph whose nodes hold their neighbours' 1-bit codes."""

    name = "symphonyqg"
    requires = ("rabitqlib",)
    build_grid = {"max_degree": (DEGREE,), "ef_construction": (200,)}

    def __init__(
        self,
        train: TrainingSet,
        max_degree: int = DEGREE,
        ef_construction: int = 200,
        nbits: int = 32,
    ) -> None:
        from rabitqlib import SymqgIndex

        vectors = zero_padded(train.vectors, LEAST_DIMENSIONS)
        self._threads, self._padded = train.threads, vectors is not train.vectors
        self._index = SymqgIndex(
            vectors.shape[1],
            nbits=nbits,
            max_degree=max_degree,
            ef_construction=ef_construction,
            metric=METRICS[train.metric],
            seed=train.seed,
        )
        self._index.add(vectors, num_threads=train.threads)

    def search(self, queries: Vectors, k: int, ef: int = 64) -> Ids:
        if self._padded:
            queries = zero_padded(queries, LEAST_DIMENSIONS)
        ids: Ids = self._index.search(queries, k, ef, num_threads=self._threads)[0]
        return ids

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        if problem.dimensions > MOST_DIMENSIONS:
            return f"takes at most {MOST_DIMENSIONS:,} dimensions"
        return too_few_rows(problem, DEGREE + 1)

    def save(self, folder: Path, train: TrainingSet) -> None:
        self._index.save(folder / FILE)

    @classmethod
    def load(cls, folder: Path, train: TrainingSet) -> Self | None:
        from rabitqlib import SymqgIndex

        self = cls.__new__(cls)
        self._threads, self._padded = train.threads, train.vectors.shape[1] < LEAST_DIMENSIONS
        self._index = SymqgIndex.load(folder / FILE)
        return self

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        return f"""
from rabitqlib import SymqgIndex
{padding_line(problem, LEAST_DIMENSIONS, "vectors")}
own = SymqgIndex(
    base.shape[1], nbits={params["nbits"]}, max_degree={params["max_degree"]},
    ef_construction={params["ef_construction"]}, metric={METRICS[problem.metric]!r},
)
own.add(base)
rows, _ = own.search(asked, {problem.k}, {params["ef"]})
own.save("my-index.symqg")
"""


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [SymphonyQG]
