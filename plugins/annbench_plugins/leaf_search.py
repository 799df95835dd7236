"""How the approximate trees answer."""

import annbench
from annbench.kernels.indexes.approximate import LeafIndex
from annbench.kernels.simd.memory import Array
from annbench.plugin.protocol import Params
from annbench_plugins.built_in import BuiltIn


class LeafSearch(BuiltIn):
    """A subclass builds `_index`."""

    reentrant = True
    _index: LeafIndex

    def search(
        self,
        queries: annbench.Vectors,
        k: int,
        checks: int | None = None,
        rerank: int | None = None,
    ) -> annbench.Ids:
        return self._index.search(queries, k, checks, rerank)

    def search_with_distances(
        self,
        queries: annbench.Vectors,
        k: int,
        checks: int | None = None,
        rerank: int | None = None,
    ) -> tuple[annbench.Ids, Array]:
        return self._index.search_with_distances(queries, k, checks, rerank)

    def describe(self) -> Params:
        return self._index.describe()
