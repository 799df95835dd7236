"""What answers are held against. Scores follow from it and an answer's distances alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids, Labels
from annbench.datasets import Dataset, Metric
from annbench.scoring.answers import distinct
from annbench.scoring.distances import true_distances
from annbench.scoring.recall import hit_radii, typical_distances
from annbench.scoring.voting import Ties, by_distance, mean_target, vote

_SPACED, _AMONG = 48, 1000


class Marks(NamedTuple):
    """Per query: how many of the k neighbours are true ones, and the class or target voted for."""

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
    """Classes, or the float64 targets of a regression."""
    typical: NDArray[np.float64] | None = None
    """Per query, the distance of a typical row."""
    spacing: NDArray[np.float64] | None = None
    """(2, n): from some queries and from as many rows, to the nearest of a sample of other rows."""

    @property
    def wanted(self) -> NDArray[np.int64]:
        """Per query: k, or the number of eligible rows if that is less."""
        return np.asarray((self.truth >= 0).sum(axis=1))

    def recalls(self, hits: NDArray[Any]) -> NDArray[np.float64]:
        """For the first queries, or all. One that no row is eligible for has NaN."""
        wanted = self.wanted[: len(hits)]
        return np.where(wanted > 0, np.minimum(hits / np.maximum(wanted, 1), 1), np.nan)

    def baseline(self) -> NDArray[Any]:
        """What a model that ignores the queries answers: the commonest class, or the mean."""
        assert self.labels is not None
        known = self.labels if self.train_labels is None else self.train_labels
        answer = known.mean() if known.dtype.kind == "f" else np.bincount(known).argmax()
        return np.full(len(self.labels), answer)

    def of_queries(self, rows: slice) -> Self:
        parts = {
            name: part
            for name, part in vars(self).items()
            if name not in ("train_labels", "spacing")
        }
        return replace(self, **{n: part[rows] for n, part in parts.items() if part is not None})

    def mark(
        self,
        ids: Ids,
        distances: NDArray[np.float64],
        ties: Ties,
        own_order: bool = False,
        weights: str = "uniform",
    ) -> Marks:
        """For an answer to the first queries, or all.

        Only an algorithm that learns its metric knows which is nearest, so its `own_order` stands.
        A row that was not eligible is at an infinite distance.
        """
        assert self.radius is not None
        ids = np.where(distances < np.inf, distinct(ids), -1)
        hits = ((distances <= self.radius[: len(ids), None]) & (ids >= 0)).sum(1, dtype=np.int32)
        if self.train_labels is None:
            return Marks(hits, None)
        in_order = (distances[:, 1:] > distances[:, :-1]).all(axis=1)
        if not own_order and len(rows := np.flatnonzero(~in_order)):
            order, distances = np.lexsort((ids[rows], distances[rows])), distances.copy()
            ids[rows], distances[rows] = (
                np.take_along_axis(each[rows], order, axis=1) for each in (ids, distances)
            )
        shares = (
            by_distance(np.where(ids < 0, np.inf, distances)) if weights == "distance" else None
        )
        if self.train_labels.dtype.kind == "f":
            return Marks(hits, mean_target(ids, self.train_labels, shares))
        return Marks(hits, vote(ids, self.train_labels, ties, shares))


def references_for(
    data: Dataset, metric: Metric, truth: Ids, ks: Sequence[int], ties: Ties, threads: int
) -> list[Reference]:
    """One for each k."""
    distances = true_distances(data.train, data.test, truth, metric, threads)
    typical = typical_distances(data.train, data.test, metric, threads)
    radii = hit_radii(data.train, data.test, truth, distances, typical, metric)
    spacing = _spacing(data, metric)
    references = []
    for k in ks:
        found = Reference(
            truth[:, :k],
            distances=distances[:, :k],
            radius=radii[:, k - 1],
            typical=typical,
            spacing=spacing,
        )
        if data.train_labels is not None:
            found = replace(
                found,
                labels=data.test_labels,
                repeated=data.repeated,
                train_labels=data.train_labels,
            )
            found = replace(found, votes=found.mark(found.truth, distances[:, :k], ties).votes)
        references.append(found)
    return references


def _spacing(data: Dataset, metric: Metric) -> NDArray[np.float64] | None:
    random, count = np.random.default_rng(0), min(_SPACED, len(data.test), len(data.train) // 4)
    if not count:
        return None
    sample = data.train[random.choice(len(data.train), min(len(data.train), _AMONG), replace=False)]
    own = metric.as_queries(sample[:count])
    others = np.tile(np.arange(count, len(sample)), (count, 1))
    sides = data.test[random.choice(len(data.test), count, replace=False)], own
    return np.array([true_distances(sample, side, others, metric).min(axis=1) for side in sides])
