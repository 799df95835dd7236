"""`brute-force`: exact search under any metric."""

import annbench
from annbench.kernels.indexes.exact import ExactIndex


class BruteForce(annbench.Algorithm):
    """Exact search that scans compact codes and measures what they cannot rule out."""

    name = "brute-force"
    exact = True
    metrics = ("euclidean", "cosine", "ip")

    def __init__(self, train: annbench.TrainingSet) -> None:
        self._index = ExactIndex(train.vectors, train.metric, train.threads)

    def describe(self) -> dict[str, object]:
        return self._index.describe()

    def search(self, queries: annbench.Vectors, k: int) -> annbench.Ids:
        return self._index.search(queries, k)


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [BruteForce]
