"""`graph`: a proximity graph over quantised vectors."""

from functools import partial

import numpy as np

import annbench
from annbench.kernels.codecs.subsample import ROWS_FOR_AXES
from annbench.kernels.indexes.approximate import ApproximateIndex
from annbench.kernels.indexes.graph import NO_NODES, search_graph, search_graph_filtered
from annbench.kernels.indexes.graph_building import build_graph
from annbench.kernels.indexes.probes import Probes
from annbench.kernels.search.batches import NO_DISTANCES
from annbench.kernels.search.candidates import most_queries
from annbench.kernels.search.effort import doublings, whole_number
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.threads import in_slices
from annbench.plugin.protocol import Params
from annbench_plugins.built_in import BuiltIn

_WIDE = 1024
"""From this beam on, all of it is re-ranked."""


class _Index(ApproximateIndex):
    knob, kernel, whole_lines = "beam", search_graph, True
    filtered_kernel = search_graph_filtered

    def _efforts(self, k: int, effort: int, depth: int) -> tuple[int, int, Array]:
        return min(max(effort, (k + 1) // 2), self.rows), depth, NO_NODES

    def _batch_size(self, effort: int, depth: int) -> int:
        return min(4096, most_queries(max(effort, depth)))

    def _depth(self, k: int, effort: int, ordinary: float) -> int:
        growth = effort * min(1, effort / min(_WIDE, self.rows))
        # A hidden node costs its neighbours an edge, so probes need a wider beam than queries do.
        return max(self._rerank_depth(k, 1.5 * effort / ordinary), int(growth))

    def _probe(self, probes: Probes, k: int, effort: int, depth: int) -> annbench.Ids:
        """A probe's own node is hidden, since its edges lead straight to the answer."""
        graph, nodes = self.searcher.index[1], np.full(self.rows, -1, np.int32)
        nodes[graph.rows] = np.arange(len(graph.rows))
        nodes[np.flatnonzero(graph.next_copy >= 0)] = -1  # its copies are its neighbours
        out, beam = np.empty((len(probes.rows), k), np.int32), max(effort, k // 2)
        searcher, hidden = self.searcher, nodes[probes.rows]

        def search(part: slice) -> None:
            efforts = beam, depth, hidden[part]
            search_graph(searcher.handle, probes.queries[part], out[part], NO_DISTANCES, efforts)

        in_slices(search, len(out), searcher.threads)
        return out

    def _efforts_range(self) -> tuple[int, int]:
        return 8, self.rows


class Graph(BuiltIn):
    """Each point links to near points in all directions; a beam of the best walks the links."""

    name = "graph"
    reentrant = True
    warm_up_rows = ROWS_FOR_AXES
    metrics = ("euclidean", "cosine", "ip")

    def __init__(
        self,
        train: annbench.TrainingSet,
        degree: int = 48,
        components: int | None = None,
        copy_rows: bool | None = None,
        compact: bool = False,
    ) -> None:
        degree = min(whole_number("degree", degree, least=2), len(train.vectors) + 1)
        self._index = _Index(
            train,
            partial(build_graph, degree=degree, vectors=train.vectors),
            components,
            copy_rows,
            compact,
            bits=None,
        )

    def search(
        self, queries: annbench.Vectors, k: int, beam: int | None = None, rerank: int | None = None
    ) -> annbench.Ids:
        return self._index.search(queries, k, beam, rerank)

    def search_filtered(
        self,
        queries: annbench.Vectors,
        k: int,
        filter: annbench.Filter,
        beam: int | None = None,
        rerank: int | None = None,
    ) -> annbench.Ids:
        return self._index.search_filtered(queries, k, filter, beam, rerank)

    def search_with_distances(
        self, queries: annbench.Vectors, k: int, beam: int | None = None, rerank: int | None = None
    ) -> tuple[annbench.Ids, Array]:
        return self._index.search_with_distances(queries, k, beam, rerank)

    def describe(self) -> Params:
        return self._index.describe()

    @classmethod
    def query_grid_for(cls, problem: annbench.Problem, build_params: Params) -> annbench.Grid:
        return {"beam": doublings(problem.k * 0.7, min(problem.rows, max(4096, 16 * problem.k)))}


@annbench.hookimpl
def annbench_algorithms() -> list[type[annbench.Algorithm]]:
    return [Graph]
