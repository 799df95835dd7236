"""Marking an algorithm's answers, query by query."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from annbench.algorithm import Metric
from annbench.arrays import Ids, Labels, Readable
from annbench.scoring.distances import true_distances
from annbench.scoring.recall import distinct, hit_radius
from annbench.scoring.truth import ExactSearch, find_truth
from annbench.scoring.voting import Ties, vote

if TYPE_CHECKING:
    from annbench.datasets import Fold


class BadAnswerError(ValueError):
    """What `search` returned is not k row numbers per query."""


@dataclass(frozen=True)
class Marks:
    """Per query: how many of the k neighbours are true ones, and the class voted for."""

    hits: NDArray[np.int32]
    votes: Labels | None


@dataclass(frozen=True)
class Reference:
    """What answers are held against: the truth, the test labels and exact k-NN's votes."""

    truth: Ids
    labels: Labels | None
    votes: Labels | None
    repeated: NDArray[np.bool_] | None = None
    """Which queries are also training rows, where there are labels."""


def checked_ids(answer: object, queries: int, k: int, rows: int) -> NDArray[np.int32]:
    """A copy of `answer` as int32, or `BadAnswerError` with the cause."""
    try:
        ids = np.asarray(answer)
    except (TypeError, ValueError) as error:
        raise BadAnswerError(f"search returned no array of shape {(queries, k)}: {error}") from None
    if ids.dtype.kind not in "iu":
        kind = ids.dtype if ids.dtype != object else type(answer).__name__
        raise BadAnswerError(f"search returned type {kind}, not integer ids")
    if ids.shape != (queries, k):
        raise BadAnswerError(f"search returned shape {ids.shape}, not {(queries, k)}")
    for extreme in (int(ids.min(initial=0)), int(ids.max(initial=0))):
        if not -1 <= extreme < rows:
            raise BadAnswerError(f"search returned id {extreme}, out of range -1 to {rows - 1}")
    return ids.astype(np.int32, order="C")


class Scorer:
    """Marks answers to one fold's queries under one metric. Making one finds the truth."""

    def __init__(
        self,
        dataset: Fold[Readable],
        metric: Metric,
        k: int,
        ties: Ties = "nearest",
        threads: int = 1,
        search: ExactSearch | None = None,
    ) -> None:
        self._dataset, self._threads, self._k = dataset, threads, k
        self._metric: Metric = metric
        self._ties: Ties = ties
        claimed = dataset.truth if metric == dataset.metric else None
        self.truth = find_truth(dataset.train, dataset.test, metric, k, claimed, threads, search)
        self._radius = hit_radius(dataset.train, dataset.test, self.truth.ids, metric, threads)
        votes = self.mark(self.truth.ids).votes
        labels = None if votes is None else dataset.test_labels
        self.reference = Reference(
            self.truth.ids, labels, votes, None if votes is None else dataset.repeated
        )

    def mark(self, answer: object, own_order: bool = False) -> Marks:
        """Raises `BadAnswerError` unless `answer` is (queries, k) row numbers or -1.

        Only an algorithm that learns its metric knows which is nearest, so its `own_order` stands.
        """
        data = self._dataset
        ids = distinct(checked_ids(answer, len(data.test), self._k, len(data.train)))
        distances = true_distances(data.train, data.test, ids, self._metric, self._threads)
        hits = (distances <= self._radius[:, None]).sum(axis=1, dtype=np.int32)
        if data.train_labels is None or data.test_labels is None:
            return Marks(hits, None)
        if not own_order:
            ids = np.take_along_axis(ids, np.lexsort((ids, distances)), axis=1)
        return Marks(hits, vote(ids, data.train_labels, self._ties))
