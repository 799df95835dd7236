"""One vote for every algorithm: the majority class, or the mean target."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids, Labels

type Ties = Literal["nearest", "lowest-label"]
type Weights = NDArray[np.float64]

NO_CLASS = -1
_MOST_TALLIES = 2**24


def by_distance(distances: NDArray[Any]) -> Weights:
    """1 / distance. Rows that the query coincides with take all the weight."""
    same = distances <= 0
    return np.where(same.any(axis=1, keepdims=True), same, 1 / np.where(same, 1, distances))


def vote(
    ids: Ids, labels: Labels, ties: Ties = "nearest", weights: Weights | None = None
) -> Labels:
    """The majority class of each row of distinct `ids`, which are nearest first.

    An id of -1 has no vote, and a row of nothing else gets the class -1.
    """
    present, rows = ids >= 0, np.arange(len(ids))
    ballots = np.where(present, labels[ids].astype(np.int64), NO_CLASS)
    groups = (rows[:, None] * (ballots.max(initial=0) + 2) + ballots + 1).ravel()
    if groups.max(initial=0) > _MOST_TALLIES:
        groups = np.unique(groups, return_inverse=True)[1]
    tallies = np.bincount(groups, None if weights is None else weights.ravel())
    support = np.where(present, tallies[groups].reshape(ids.shape), -1)
    if ties == "nearest":
        winner = support.argmax(axis=1)
    else:
        leading = support == support.max(axis=1, keepdims=True)
        winner = np.where(leading, ballots, np.iinfo(np.int64).max).argmin(axis=1)
    winners: Labels = ballots[rows, winner].astype(np.int32)
    return winners


def mean_target(ids: Ids, targets: NDArray[Any], weights: Weights | None = None) -> NDArray[Any]:
    """Of each row of `ids`. A row of nothing but -1 gets the mean of all targets."""
    shares = (ids >= 0) * (1.0 if weights is None else weights)
    totals = shares.sum(axis=1, keepdims=True)
    means = np.einsum("qk,qk...->q...", shares / np.where(totals > 0, totals, 1), targets[ids])
    means[totals[:, 0] == 0] = targets.mean(axis=0)
    return np.asarray(means)
