"""One vote for every algorithm."""

from typing import Literal, TypeAlias

import numpy as np

from annbench._util.arrays import Ids, Labels

Ties: TypeAlias = Literal["nearest", "lowest-label"]

NO_CLASS = -1


def vote(ids: Ids, labels: Labels, ties: Ties = "nearest") -> Labels:
    """The majority class of each row of distinct `ids`, which are nearest first.

    An id of -1 has no vote, and a row of nothing else gets the class -1.
    """
    present = ids >= 0
    ballots = np.where(present, labels[ids].astype(np.int64), NO_CLASS)
    rows = np.arange(len(ids))
    row_and_class = rows[:, None] * (ballots.max(initial=0) + 2) + ballots
    _, group, sizes = np.unique(row_and_class.ravel(), return_inverse=True, return_counts=True)
    support = sizes[group].reshape(ids.shape) * present
    if ties == "nearest":
        winner = support.argmax(axis=1)
    else:
        leading = support == support.max(axis=1, keepdims=True)
        winner = np.where(leading, ballots, np.iinfo(np.int64).max).argmin(axis=1)
    winners: Labels = ballots[rows, winner].astype(np.int32)
    return winners
