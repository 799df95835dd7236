"""The exact kernel as an algorithm, so that shards find the truth as they answer any job."""

from annbench.algorithm import METRICS, Algorithm, TrainingSet
from annbench.arrays import Ids, Vectors


class Exact(Algorithm):
    name = "truth"
    metrics = METRICS

    def __init__(self, train: TrainingSet) -> None:
        from annbench.kernels.exact import ExactIndex  # loads Numba

        self._index = ExactIndex(train.vectors, train.metric, train.threads)

    def search(self, queries: Vectors, k: int) -> Ids:
        return self._index.search(queries, k)
