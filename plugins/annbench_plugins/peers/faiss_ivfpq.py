"""faiss's inverted file of 4-bit product codes, with re-ranking."""

from typing import Any

import numpy as np

from annbench import Algorithm, Filter, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import (
    candidate_counts,
    cluster_count,
    probe_counts,
    too_few_rows,
    usable_clusters,
)
from annbench_plugins.peers.faiss_base import FaissPeer, faiss_calls
from annbench_plugins.peers.preparation import (
    fits_16_bits,
    for_metric,
    leading_dimensions,
    sample,
)

CLUSTERS_PER_ROOT = 2.5
TRAINING_ROWS_PER_CLUSTER = 64


class FaissIvfPq(FaissPeer):
    """faiss: IVF-PQ fast scan, after PCA where that pays, with the candidates re-ranked."""

    name = "faiss-ivfpq"

    def __init__(
        self, train: TrainingSet, nlist: int | None = None, variance: float = 0.92
    ) -> None:
        super().__init__(train)
        faiss, vectors = self._faiss, for_metric(train.vectors, train.metric)
        rows, dimensions = vectors.shape
        nlist = usable_clusters(nlist or cluster_count(rows, CLUSTERS_PER_ROOT), rows)
        # faiss's PCA centres the data, which keeps Euclidean distances but not inner products.
        kept = leading_dimensions(vectors, variance) if train.metric == "euclidean" else None
        # A code covers two dimensions, or one if they are principal, few or odd in number.
        codes = kept or (dimensions if dimensions % 2 or dimensions <= 64 else dimensions // 2)
        centres = faiss.IndexFlat(kept or dimensions, self._metric)
        scan = faiss.IndexIVFPQFastScan(centres, centres.d, nlist, codes, 4, self._metric)
        for training in (scan.cp, scan.pq.cp):
            training.seed, training.min_points_per_centroid = train.seed % 2**31, 1
        if kept:
            # Rotated at random, so that every code carries a like share of the variance.
            scan = faiss.IndexPreTransform(faiss.PCAMatrix(dimensions, kept, 0, True), scan)
        if fits_16_bits(vectors):
            half = faiss.ScalarQuantizer.QT_fp16
            store = faiss.IndexScalarQuantizer(dimensions, half, self._metric)
            self._index = faiss.IndexRefine(scan, store)
        else:
            self._index = faiss.IndexRefineFlat(scan)
        training_rows = max(TRAINING_ROWS_PER_CLUSTER * nlist, 10_000)
        self._index.train(sample(vectors, training_rows, train.seed))
        self._index.add(vectors)
        self._find_parts()

    def search(self, queries: Vectors, k: int, k_factor: float = 10, nprobe: int = 32) -> Ids:
        if self._effort != (effort := (k, k_factor, nprobe)):
            self._lists.nprobe, self._effort = nprobe, effort
            self._index.k_factor = max(k_factor, 1) + 0.5 / k  # faiss rounds k_factor * k down
        return self._search(queries, k)

    def describe(self) -> Params:
        lists, half = self._lists, isinstance(self._store, self._faiss.IndexScalarQuantizer)
        return {
            "nlist": lists.nlist,
            "M": lists.M,
            "pca": lists.d if lists.d < self._index.d else None,
            "float16": half,
        }

    @classmethod
    def build_grid_for(cls, problem: Problem) -> Grid:
        return {"nlist": (cluster_count(problem.rows, CLUSTERS_PER_ROOT),)}

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        nlist = build_params.get("nlist") or cluster_count(problem.rows, CLUSTERS_PER_ROOT)
        factors = [
            count / problem.k for count in candidate_counts(problem, (2, 4, 8, 20, 100, 500))
        ]
        return {"k_factor": factors, "nprobe": probe_counts(problem, nlist)}

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        return too_few_rows(problem, 16)  # one for each value of a 4-bit code

    def search_filtered(
        self, queries: Vectors, k: int, filter: Filter, k_factor: float = 10, nprobe: int = 32
    ) -> Ids:
        def parameters(selector: Any) -> Any:
            lists = self._faiss.SearchParametersIVF(sel=selector, nprobe=nprobe)
            return self._faiss.IndexRefineSearchParameters(
                k_factor=max(k_factor, 1) + 0.5 / k, base_index_params=lists
            )

        return self._search_selected(queries, k, filter, parameters)

    def insert(self, train: TrainingSet, rows: Ids) -> bool:
        """The refine index finds a row by its number, so its code is written in that place."""
        vectors, store, count = (
            for_metric(train.vectors[rows], train.metric),
            self._store,
            len(train.vectors),
        )
        if self.describe()["float16"] and abs(vectors).max() > np.finfo(np.float16).max / 2:
            return False
        self._index.base_index.add_with_ids(vectors, rows.astype(np.int64))
        store.codes.resize(count * store.code_size)
        codes = self._faiss.rev_swig_ptr(store.codes.data(), count * store.code_size)
        codes.reshape(count, -1)[rows] = store.sa_encode(vectors)
        store.ntotal = self._index.ntotal = count
        self._attributes = train.attributes
        return True

    def delete(self, train: TrainingSet, rows: Ids) -> bool:
        self._index.base_index.remove_ids(rows.astype(np.int64))
        self._clear_freed_codes()
        self._attributes = train.attributes
        return True

    def _clear_freed_codes(self) -> None:
        """faiss 1.16 leaves a removed code in its block, and ORs the next one into it."""
        faiss, lists = self._faiss, self._faiss.downcast_InvertedLists(self._lists.invlists)
        places, size = lists.n_per_block, lists.block_size
        masks, ones = (
            np.zeros((places, size), np.uint8),
            np.full(lists.packer.code_size, 255, np.uint8),
        )
        for used in range(1, places):
            masks[used] = masks[used - 1]
            lists.packer.pack_1(ones, used - 1, masks[used : used + 1])
        for number in range(lists.nlist):
            full, used = divmod(lists.list_size(number), places)
            if used:
                blocks = faiss.rev_swig_ptr(lists.get_codes(number), (full + 1) * size)
                blocks[-size:] &= masks[used]

    def _find_parts(self) -> None:
        self._lists = self._faiss.downcast_index(
            self._faiss.extract_index_ivf(self._index.base_index)
        )
        self._store = self._faiss.downcast_index(self._index.refine_index)

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        kept, nlist = params["pca"], params["nlist"]
        store = "faiss.IndexScalarQuantizer(d, faiss.ScalarQuantizer.QT_fp16, metric)"
        return faiss_calls(
            problem,
            f"centres = faiss.IndexFlat({kept or 'd'}, metric)",
            f"scan = faiss.IndexIVFPQFastScan(centres, centres.d, {nlist}, {params['M']}, 4, "
            "metric)",
            f"scan.nprobe = {params['nprobe']}",
            *[f"scan = faiss.IndexPreTransform(faiss.PCAMatrix(d, {kept}, 0, True), scan)"]
            * bool(kept),
            "own = faiss.IndexRefine(scan, "
            f"{store if params['float16'] else 'faiss.IndexFlat(d, metric)'})",
            f"own.k_factor = {params['k_factor']}",
        )


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [FaissIvfPq]
