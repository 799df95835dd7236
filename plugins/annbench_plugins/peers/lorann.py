"""LoRANN: clusters scored by reduced-rank regression."""

import json
from pathlib import Path
from typing import Self

import numpy as np

from annbench import Algorithm, Grid, Ids, Problem, TrainingSet, Vectors, hookimpl
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import (
    FILE,
    Peer,
    base_line,
    candidate_counts,
    cluster_count,
    padding_line,
    probe_counts,
    too_few_rows,
    usable_clusters,
    widened,
)
from annbench_plugins.peers.preparation import (
    as_bytes_if_lossless,
    for_metric,
    leading_dimensions,
    zero_padded,
)

CLUSTERS_PER_ROOT = 2.0
LEAST_DIMENSIONS = 64


class Lorann(Peer):
    """LoRANN: a quantised low-rank model for each cluster, with the candidates re-ranked."""

    name = "lorann"
    requires = ("lorann",)
    thread_safe = True
    reentrant = True
    repeatable = False  # it takes no seed

    def __init__(
        self,
        train: TrainingSet,
        n_clusters: int | None = None,
        quantization_bits: int = 4,
        rank: int = 32,
        variance: float = 0.92,
        octets: bool = False,
    ) -> None:
        """With `octets`, rows of whole numbers up to 255 are bytes, and so must queries become."""
        import lorann

        # LoRANN re-ranks from this array, and does not copy it.
        self._vectors = zero_padded(for_metric(train.vectors, train.metric), LEAST_DIMENSIONS)
        self._vectors = as_bytes_if_lossless(self._vectors) if octets else self._vectors
        self._octets = self._vectors.dtype == np.uint8
        self._rows = rows = len(self._vectors)
        self._threads = train.threads
        self._clusters = usable_clusters(n_clusters or cluster_count(rows, CLUSTERS_PER_ROOT), rows)
        self._global_dim = leading_dimensions(self._vectors, variance)
        self._index = lorann.LorannIndex(
            self._vectors,
            self._clusters,
            global_dim=self._global_dim,
            quantization_bits=quantization_bits,
            rank=rank,
            train_size=min(5, self._clusters),
            distance=lorann.L2 if train.metric == "euclidean" else lorann.IP,
        )
        self._index.build(n_threads=train.threads)

    def search(
        self, queries: Vectors, k: int, points_to_rerank: int = 100, clusters_to_search: int = 32
    ) -> Ids:
        if queries.shape[1] < LEAST_DIMENSIONS:
            queries = zero_padded(queries, LEAST_DIMENSIONS)
        if k > self._rows:
            return widened(
                self.search(queries, self._rows, points_to_rerank, clusters_to_search), k
            )
        if points_to_rerank < k or clusters_to_search > self._clusters:
            points_to_rerank, clusters_to_search = (
                max(points_to_rerank, k),
                min(clusters_to_search, self._clusters),
            )
        if self._octets:
            queries = (queries + 0.5).clip(0, 255).astype(np.uint8)
        # The compiled index itself, to make up for this method's own call.
        ids: Ids = self._index.index.search(
            queries, k, clusters_to_search, points_to_rerank, False, self._threads
        )
        return ids

    def describe(self) -> Params:
        return {
            "n_clusters": self._clusters,
            "global_dim": self._global_dim,
            "octets": self._octets,
        }

    @classmethod
    def build_grid_for(cls, problem: Problem) -> Grid:
        return {
            "n_clusters": (cluster_count(problem.rows, CLUSTERS_PER_ROOT),),
            "quantization_bits": (4, 8),
            **({"octets": (False, True)} if problem.vector_type == "uint8" else {}),
        }

    @classmethod
    def query_grid_for(cls, problem: Problem, build_params: Params) -> Grid:
        n_clusters = build_params.get("n_clusters") or cluster_count(
            problem.rows, CLUSTERS_PER_ROOT
        )
        return {
            "points_to_rerank": candidate_counts(problem, (2, 4, 8, 24, 100)),
            "clusters_to_search": probe_counts(problem, n_clusters),
        }

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        return too_few_rows(problem, 64)

    def save(self, folder: Path, train: TrainingSet) -> None:
        self._index.save(str(folder / FILE))
        (folder / "chosen.json").write_text(json.dumps(self.describe()))

    @classmethod
    def load(cls, folder: Path, train: TrainingSet) -> Self | None:
        import lorann

        self, chosen = cls.__new__(cls), json.loads((folder / "chosen.json").read_bytes())
        self._rows, self._threads = len(train.vectors), train.threads
        self._clusters, self._global_dim = chosen["n_clusters"], chosen["global_dim"]
        self._octets = chosen["octets"]
        self._index = lorann.LorannIndex.load(str(folder / FILE))
        return self

    @classmethod
    def own_calls(cls, problem: Problem, params: Params) -> str:
        as_bytes = (
            '\nbase, asked = base.astype("uint8"), (asked + 0.5).clip(0, 255).astype("uint8")'
        )
        return f"""
import lorann
{base_line(problem)}
{padding_line(problem, LEAST_DIMENSIONS, "base")}{as_bytes * params["octets"]}
own = lorann.LorannIndex(
    base, {params["n_clusters"]}, {params["global_dim"]}, {params["quantization_bits"]},
    {params["rank"]}, {min(5, params["n_clusters"])},
    lorann.{"L2" if problem.metric == "euclidean" else "IP"},
)
own.build()
rows = own.search(asked, {problem.k}, {params["clusters_to_search"]}, {params["points_to_rerank"]})
own.save("my-index.lorann")
"""


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [Lorann]
