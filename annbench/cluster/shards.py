"""Splitting the training rows into shards, and merging the shards' answers."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from annbench.arrays import Ids
from annbench.running.worker import Candidates


def split(rows: int, shards: int) -> list[range]:
    """Consecutive ranges whose lengths differ by one at most."""
    bounds = (rows * shard // shards for shard in range(shards + 1))
    return [range(start, stop) for start, stop in pairwise(bounds)]


def merge(answers: Sequence[Candidates], ranges: Sequence[range]) -> Ids:
    """The k nearest of all shards' candidates, as row numbers of the whole set."""
    ids = np.hstack(
        [
            np.where(found < 0, -1, found + rows.start)
            for (found, _), rows in zip(answers, ranges, strict=True)
        ]
    )
    distances = np.hstack([distances for _, distances in answers])
    k = ids.shape[1] // len(answers)
    return np.take_along_axis(ids, distances.argsort(axis=1, kind="stable")[:, :k], axis=1)
