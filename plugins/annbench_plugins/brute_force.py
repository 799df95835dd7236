"""`brute-force`: exact search under any metric."""

import annbench
from annbench.kernels.codecs.subsample import ROWS_FOR_AXES
from annbench.kernels.indexes.exact import ExactIndex
from annbench.plugin.protocol import METRICS, VECTOR_TYPES
from annbench_plugins.built_in import BuiltIn


class BruteForce(BuiltIn):
    """Exact search that scans compact codes and measures what they cannot rule out."""

    name = "brute-force"
    exact = True
    reentrant = True
    copy_on_write = True
    warm_up_rows = ROWS_FOR_AXES  # fewer are never projected, which takes other kernels
    metrics, vector_types = METRICS, VECTOR_TYPES

    def __init__(self, train: annbench.TrainingSet) -> None:
        self._index = ExactIndex(train.vectors, train.metric, train.threads)
        self._attributes = train.attributes

    def describe(self) -> dict[str, object]:
        return self._index.describe()

    def search(self, queries: annbench.Vectors, k: int) -> annbench.Ids:
        return self._index.search(queries, k)

    def search_filtered(
        self, queries: annbench.Vectors, k: int, filter: annbench.Filter
    ) -> annbench.Ids:
        assert self._attributes is not None
        return self._index.search_filtered(queries, k, self._attributes, filter)

    def insert(self, train: annbench.TrainingSet, rows: annbench.Ids) -> bool:
        return self._take(self._index.updated(train.vectors, rows, inserted=True), train)

    def delete(self, train: annbench.TrainingSet, rows: annbench.Ids) -> bool:
        return self._take(self._index.updated(train.vectors, rows, inserted=False), train)

    def _take(self, updated: ExactIndex | None, train: annbench.TrainingSet) -> bool:
        self._index = updated or self._index
        self._attributes = train.attributes
        return updated is not None


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [BruteForce]
