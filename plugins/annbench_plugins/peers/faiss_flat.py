"""faiss's exact search."""

from pathlib import Path

import numpy as np

from annbench import Algorithm, Filter, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import by_filter
from annbench_plugins.peers.faiss_base import FaissPeer, faiss_calls
from annbench_plugins.peers.preparation import for_metric


class FaissFlat(FaissPeer):
    """faiss: exact search by float32 matrix products."""

    name = "faiss-flat"
    exact = True
    _numbers: Ids | None = None
    """After an update: the row at each of the index's places, and then -1."""

    def __init__(self, train: TrainingSet) -> None:
        super().__init__(train)
        self._index = self._faiss.IndexFlat(train.vectors.shape[1], self._metric)
        self._index.add(for_metric(train.vectors, train.metric))

    def search(self, queries: Vectors, k: int) -> Ids:
        ids = self._search(queries, k)
        return ids if self._numbers is None else self._numbers[ids]

    def search_filtered(self, queries: Vectors, k: int, filter: Filter) -> Ids:
        """On a copy of the matching rows, since a selector would rule out matrix products."""
        assert self._attributes is not None
        count, dimensions = self._index.ntotal, self._index.d
        stored = self._faiss.rev_swig_ptr(self._index.get_xb(), count * dimensions).reshape(
            count, dimensions
        )
        self._faiss.omp_set_num_threads(self._threads)

        def search(some: Vectors, rows: Ids) -> Ids:
            own = stored[rows if self._numbers is None else self._places[rows]]
            return np.append(rows, -1)[self._faiss.knn(some, own, k, self._metric)[1]]  # type: ignore[no-any-return]

        return by_filter(self._attributes, filter, queries, k, search)

    def insert(self, train: TrainingSet, rows: Ids) -> bool:
        numbers = self._held()
        self._index.add(for_metric(train.vectors[rows], train.metric))
        return self._renumber(train, np.concatenate([numbers, rows]))

    def delete(self, train: TrainingSet, rows: Ids) -> bool:
        doomed = np.isin(numbers := self._held(), rows)
        self._index.remove_ids(np.flatnonzero(doomed))
        return self._renumber(train, numbers[~doomed])

    def save(self, folder: Path, train: TrainingSet) -> None:
        if self._numbers is None:  # otherwise it is built again, which is as quick
            super().save(folder, train)

    def _held(self) -> Ids:
        return np.arange(self._index.ntotal) if self._numbers is None else self._numbers[:-1]

    def _renumber(self, train: TrainingSet, numbers: Ids) -> bool:
        self._attributes, self._numbers = train.attributes, np.append(numbers, -1)
        self._places = np.zeros(len(train.vectors), np.int64)
        self._places[numbers] = np.arange(len(numbers))
        return True

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        return faiss_calls(problem, "own = faiss.IndexFlat(d, metric)")


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [FaissFlat]
