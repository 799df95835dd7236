"""What answers are held against. Scores follow from it and an answer's distances alone."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids, Labels
from annbench.datasets import Dataset, Metric
from annbench.scoring.answers import distinct
from annbench.scoring.distances import true_distances
from annbench.scoring.recall import hit_radius
from annbench.scoring.voting import Ties, vote


class Marks(NamedTuple):
    """Per query: how many of the k neighbours are true ones, and the class voted for."""

    hits: NDArray[np.int32]
    votes: Labels | None


@dataclass(frozen=True)
class Reference:
    """For one fold, metric and k. Format 1 has only `truth`, `labels` and `votes`."""

    truth: Ids
    labels: Labels | None = None
    votes: Labels | None = None
    """Those of exact k-NN."""
    distances: NDArray[np.float64] | None = None
    radius: NDArray[np.float64] | None = None
    """Per query, the greatest distance of a hit."""
    repeated: NDArray[np.bool_] | None = None
    """Which queries are also training rows, where there are labels."""
    train_labels: Labels | None = None

    def of_queries(self, rows: slice) -> Self:
        parts = {name: part for name, part in vars(self).items() if name != "train_labels"}
        return replace(self, **{n: part[rows] for n, part in parts.items() if part is not None})

    def mark(
        self, ids: Ids, distances: NDArray[np.float64], ties: Ties, own_order: bool = False
    ) -> Marks:
        """For an answer to the first queries, or all.

        Only an algorithm that learns its metric knows which is nearest, so its `own_order` stands.
        """
        assert self.radius is not None
        ids = distinct(ids)
        hits = ((distances <= self.radius[: len(ids), None]) & (ids >= 0)).sum(1, dtype=np.int32)
        if self.train_labels is None:
            return Marks(hits, None)
        if not own_order:
            ids = np.take_along_axis(ids, np.lexsort((ids, distances)), axis=1)
        return Marks(hits, vote(ids, self.train_labels, ties))


def reference_for(data: Dataset, metric: Metric, truth: Ids, ties: Ties, threads: int) -> Reference:
    distances = true_distances(data.train, data.test, truth, metric, threads)
    radius = hit_radius(data.train, data.test, truth, metric, threads)
    if data.train_labels is None:
        return Reference(truth, distances=distances, radius=radius)
    labelled = Reference(
        truth, data.test_labels, None, distances, radius, data.repeated, data.train_labels
    )
    return replace(labelled, votes=labelled.mark(truth, distances, ties).votes)
