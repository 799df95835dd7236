"""What a search returns: checking it, and merging several."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids

Neighbours = tuple[Ids, NDArray[np.float64]]
"""Ids and their true distances."""


class BadAnswerError(ValueError):
    """What `search` returned is not k row numbers per query."""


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


def distinct(ids: Ids) -> Ids:
    """With -1 in place of each id that came earlier in its row."""
    ordered = np.sort(ids, axis=1)
    if not ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any():
        return ids
    order = np.argsort(ids, axis=1, kind="stable")
    ordered, unique = np.take_along_axis(ids, order, axis=1), np.empty_like(ids)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = -1
    np.put_along_axis(unique, order, ordered, axis=1)
    return unique


def merged(parts: Sequence[Neighbours], starts: Sequence[int], k: int) -> Neighbours:
    """The k nearest of the answers from parts of the rows, which begin at `starts`."""
    shifted = zip((ids for ids, _ in parts), starts, strict=True)
    ids = np.hstack([np.where(found < 0, -1, found + start) for found, start in shifted])
    distances = np.hstack([distances for _, distances in parts])
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(ids, order, axis=1), np.take_along_axis(distances, order, axis=1)
