"""Exact search: scan every point's code, and measure the few that the bound lets through."""

import numpy as np

from annbench.algorithm import Metric, TrainingSet
from annbench.arrays import Ids, Vectors
from annbench.kernels.batches import answer
from annbench.kernels.bounds import Points, begin, exact_points, finish_panels
from annbench.kernels.compiling import kernel
from annbench.kernels.fitting import space_for_exact
from annbench.kernels.memory import Array, frozen
from annbench.kernels.nearest import sort_heap
from annbench.kernels.panels import pack, padded
from annbench.kernels.simd import WIDTH
from annbench.kernels.space import encode_all
from annbench.kernels.tile import GROUP, group_from

_BLOCK_BYTES = 128 * 1024
"""This much of the codes stays in the second-level cache while all queries pass over it."""


class ExactIndex:
    """Gives the neighbours that float64 arithmetic gives."""

    def __init__(self, vectors: Vectors, metric: Metric, threads: int = 1) -> None:
        vectors, self._threads = frozen(vectors), threads
        space = space_for_exact(TrainingSet(vectors, metric=metric, threads=threads))
        coded = encode_all(space, vectors, threads)
        panels = pack(space, coded.codes, padded(np.arange(len(vectors))), threads=threads)
        self._points = exact_points(space, vectors, coded, panels)

    def search(self, queries: Vectors, k: int) -> Ids:
        return answer(_search, (self._points,), self._points.space, queries, k, self._threads)


@kernel
def _search(points: Points, queries: Array, out: Array) -> None:
    progress = begin(points, queries, out)
    count, panels = len(queries), len(points.panels.points)
    block = max(1, _BLOCK_BYTES // (4 * WIDTH * points.space.words))
    for panel in range(0, panels, block):
        for first in range(0, count, GROUP):
            group, size = group_from(first, count), min(GROUP, count - first)
            finish_panels(points, panel, min(panel + block, panels), progress, group, size)
    for query in range(count):
        sort_heap(progress.nearest.distances[query], out[query], out.shape[1])
