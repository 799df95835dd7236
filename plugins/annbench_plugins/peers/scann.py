"""Google's ScaNN."""

import math
from pathlib import Path
from typing import Self

import numpy as np

from annbench import Algorithm, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import (
    Peer,
    base_line,
    candidate_counts,
    cluster_count,
    probe_counts,
    too_few_rows,
    usable_clusters,
    widened,
)
from annbench_plugins.peers.preparation import for_metric

CLUSTERS_PER_ROOT = 1.4


class Scann(Peer):
    """ScaNN: clusters of anisotropic 4-bit codes, with the candidates re-ranked."""

    name = "scann"
    requires = ("scann",)
    thread_safe = True
    repeatable = False  # the builder takes no seed

    def __init__(
        self,
        train: TrainingSet,
        num_leaves: int | None = None,
        dimensions_per_block: int | None = None,
        soar_lambda: float | None = 1.5,
    ) -> None:
        import scann

        rows, dimensions = train.vectors.shape
        self._threads = train.threads
        num_leaves = usable_clusters(num_leaves or cluster_count(rows, CLUSTERS_PER_ROOT), rows)
        euclidean, cosine = train.metric == "euclidean", train.metric == "cosine"
        builder = scann.scann_ops_pybind.builder(
            for_metric(train.vectors, train.metric),
            10,
            "squared_l2" if euclidean else "dot_product",
        )
        builder.set_n_training_threads(train.threads)
        builder.tree(
            num_leaves,
            num_leaves_to_search=1,
            training_sample_size=max(64 * num_leaves, 40_000),
            min_partition_size=10,
            spherical=cosine,
            quantize_centroids=True,
            # SOAR, a second cluster for each point, exists only for inner products.
            soar_lambda=soar_lambda if not euclidean and num_leaves > 1 else None,
        )
        builder.score_ah(
            dimensions_per_block or _dimensions_per_code(dimensions),
            # The threshold that ScaNN's guide gives is for unit vectors.
            anisotropic_quantization_threshold=0.2 if cosine else math.nan,
            training_sample_size=20_000,
        )
        self._index = builder.reorder(100).build()
        if train.threads > 1:
            self._index.set_num_threads(train.threads)

    def search(
        self,
        queries: Vectors,
        k: int,
        pre_reorder_num_neighbors: int = 100,
        leaves_to_search: int = 32,
    ) -> Ids:
        if pre_reorder_num_neighbors < k:
            pre_reorder_num_neighbors = k
        if len(queries) == 1:  # the inner searcher, to make up for this method's own call
            found: Ids = self._index.searcher.search(
                queries[0], k, pre_reorder_num_neighbors, leaves_to_search
            )[0][None]
            return found if found.size == k else widened(found, k)
        effort = (k, pre_reorder_num_neighbors, leaves_to_search)
        if self._threads > 1:
            batch = min(256, math.ceil(len(queries) / self._threads))
            ids, distances = self._index.search_batched_parallel(queries, *effort, batch)
        else:
            ids, distances = self._index.search_batched(queries, *effort)
        return widened(np.where(np.isnan(distances), -1, ids.view(np.int32)), k)

    @classmethod
    def build_grid_for(cls, problem: Problem) -> Grid:
        return {
            "num_leaves": (cluster_count(problem.rows, CLUSTERS_PER_ROOT),),
            "dimensions_per_block": (_dimensions_per_code(problem.dimensions),),
        }

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        num_leaves = build_params.get("num_leaves") or cluster_count(
            problem.rows, CLUSTERS_PER_ROOT
        )
        return {
            "pre_reorder_num_neighbors": candidate_counts(problem, (4, 10, 30)),
            "leaves_to_search": probe_counts(problem, num_leaves),
        }

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        return too_few_rows(problem, 16)  # one for each value of a 4-bit code

    def save(self, folder: Path, train: TrainingSet) -> None:
        self._index.serialize(str(folder), relative_path=True)

    @classmethod
    def load(cls, folder: Path, train: TrainingSet) -> Self | None:
        import scann

        self = cls.__new__(cls)
        self._threads, self._index = (
            train.threads,
            scann.scann_ops_pybind.load_searcher(str(folder)),
        )
        if train.threads > 1:
            self._index.set_num_threads(train.threads)
        return self

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        leaves, cosine, euclidean = (
            params["num_leaves"],
            problem.metric == "cosine",
            problem.metric == "euclidean",
        )
        return f"""
import os, scann
{base_line(problem)}
builder = scann.scann_ops_pybind.builder(
    base, {problem.k}, {"squared_l2" if euclidean else "dot_product"!r}
).tree(
    {leaves}, {params["leaves_to_search"]}, {max(64 * leaves, 40_000)},
    min_partition_size=10, spherical={cosine}, quantize_centroids=True,
    soar_lambda={None if euclidean or leaves == 1 else params["soar_lambda"]},
).score_ah({params["dimensions_per_block"]}{", 0.2" * cosine})
own = builder.reorder({params["pre_reorder_num_neighbors"]}).build()
rows, _ = own.search_batched(queries)
os.makedirs("my-index.scann", exist_ok=True)
own.serialize("my-index.scann", relative_path=True)
"""


def _dimensions_per_code(dimensions: int) -> int:
    return 4 if dimensions >= 256 else 2 if dimensions >= 32 else 1


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [Scann]
