"""faiss's exact search."""

from annbench import Algorithm, Ids, TrainingSet, Vectors, hookimpl
from annbench_plugins.peers.faiss_base import FaissPeer
from annbench_plugins.peers.preparation import for_metric


class FaissFlat(FaissPeer):
    """faiss: exact search by float32 matrix products."""

    name = "faiss-flat"
    exact = True

    def __init__(self, train: TrainingSet) -> None:
        super().__init__(train)
        self._index = self._faiss.IndexFlat(train.vectors.shape[1], self._metric)
        self._index.add(for_metric(train.vectors, train.metric))

    def search(self, queries: Vectors, k: int) -> Ids:
        return self._search(queries, k)


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [FaissFlat]
