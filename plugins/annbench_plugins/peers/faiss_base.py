"""What the faiss adapters share: loading the library with the right BLAS kernel."""

import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np

from annbench import Filter, Ids, Problem, TrainingSet, Vectors
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import FILE, Peer, base_line, by_filter, mask_of

KERNEL_VARIABLE = "OPENBLAS_CORETYPE"
FEWEST_FOR_BLAS = 6
"""Queries from which a matrix product is quicker than one scan for each."""
OLD_THRESHOLD = 20
"""That of releases which count it in queries."""


def blas_kernel() -> str | None:
    """OpenBLAS's name for the widest kernel that this CPU runs, if it is a recent x86."""
    features = import_module("numpy._core._multiarray_umath").__cpu_features__  # as faiss does
    if features.get("AVX512_SKX"):
        return "SkylakeX"
    return "Haswell" if features.get("AVX2") and features.get("FMA3") else None


@cache
def load_faiss() -> Any:
    """Import faiss.

    Its wheel bundles an OpenBLAS that knows CPUs by model number and gives newer ones a slow
    kernel. OpenBLAS reads the variable once, as it loads. A user's own setting stands.
    """
    kernel = blas_kernel()
    if kernel is None or KERNEL_VARIABLE in os.environ:
        return import_module("faiss")
    os.environ[KERNEL_VARIABLE] = kernel
    try:
        return import_module("faiss")
    finally:
        del os.environ[KERNEL_VARIABLE]


class FaissPeer(Peer):
    """One of faiss's indexes, which a subclass puts in `_index`.

    They are put together by hand: `index_factory` crashes a process that has loaded USearch.
    """

    requires = ("faiss",)
    thread_safe = True
    _index: Any
    _effort: object = None
    """What was last set on the index. Setting it takes as long as a small search."""

    def __init__(self, train: TrainingSet) -> None:
        self._faiss = faiss = load_faiss()
        self._threads, self._attributes = train.threads, train.attributes
        self._metric = (
            faiss.METRIC_L2 if train.metric == "euclidean" else faiss.METRIC_INNER_PRODUCT
        )
        faiss.omp_set_num_threads(train.threads)
        # In values. By default, batches of hundreds of queries take a path up to 13 times slower.
        if faiss.cvar.distance_compute_blas_threshold != OLD_THRESHOLD:
            faiss.cvar.distance_compute_blas_threshold = FEWEST_FOR_BLAS * train.vectors.shape[1]

    def save(self, folder: Path, train: TrainingSet) -> None:
        write = (
            self._faiss.write_index_binary if train.metric == "hamming" else self._faiss.write_index
        )
        write(self._index, str(folder / FILE))

    @classmethod
    def load(cls, folder: Path, train: TrainingSet) -> Self | None:
        FaissPeer.__init__(self := cls.__new__(cls), train)
        read = (
            self._faiss.read_index_binary if train.metric == "hamming" else self._faiss.read_index
        )
        self._index = read(str(folder / FILE))
        self._find_parts()
        return self

    def _find_parts(self) -> None:
        """Of `_index`, for a subclass that sets their parameters."""

    def _search(self, queries: Vectors, k: int) -> Ids:
        self._faiss.omp_set_num_threads(self._threads)  # another index may have changed it
        ids: Ids = self._index.search(queries, k)[1]
        return ids

    def _search_selected(
        self, queries: Vectors, k: int, filter: Filter, parameters: Callable[[Any], Any]
    ) -> Ids:
        """`parameters` makes the index's search parameters from a selector."""
        assert self._attributes is not None
        self._faiss.omp_set_num_threads(self._threads)

        def search(some: Vectors, rows: Ids) -> Ids:
            assert self._attributes is not None
            bitmap = np.packbits(mask_of(rows, self._attributes.rows), axis=None, bitorder="little")
            selector = self._faiss.IDSelectorBitmap(bitmap)
            return self._index.search(some, k, params=parameters(selector))[1]  # type: ignore[no-any-return]

        return by_filter(self._attributes, filter, queries, k, search)


def faiss_calls(problem: Problem, *making: str) -> str:
    """`making` are lines that define `own` from `base`, `d` and `metric`."""
    metric = "METRIC_L2" if problem.metric == "euclidean" else "METRIC_INNER_PRODUCT"
    bits = problem.metric == "hamming"
    return "\n".join(
        [
            "import faiss",
            base_line(problem),
            "d = 8 * base.shape[1]" if bits else f"d, metric = base.shape[1], faiss.{metric}",
            *making,
            "own.train(base)",
            "own.add(base)",
            f"_, rows = own.search(queries, {problem.k})",
            f'faiss.write_index{"_binary" * bits}(own, "my-index.faiss")',
        ]
    )


def hnsw_efforts_line(params: Params) -> str:
    """For `own_calls`."""
    efforts = f"{params['efConstruction']}, {params['efSearch']}"
    return f"own.hnsw.efConstruction, own.hnsw.efSearch = {efforts}"
