"""What every approximate index starts from, and how a tree of leaves answers."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from annbench.algorithm import TrainingSet
from annbench.arrays import Ids, Vectors
from annbench.errors import InputError
from annbench.kernels.batches import Searcher
from annbench.kernels.effort import whole_number
from annbench.kernels.fitting import LOST_WEIGHT, space_for_ranking
from annbench.kernels.leaves import batch_size
from annbench.kernels.memory import Array
from annbench.kernels.rerank import make_rows
from annbench.kernels.space import LOST, Space, encode_all

_SHORT_ROW = 128
"""Up to this many dimensions, a compact copy of the rows is no faster to read than they are."""


class Ranking:
    """A structure over codes that finds candidates, and full rows that settle their order.

    `build(space, codes, penalties)` makes the structure; the penalties stand for what the codes
    leave out. A search kernel finds `(space, structure, rows)` in its handle.
    """

    def __init__(
        self,
        train: TrainingSet,
        build: Callable[[Space, Array, Array], Any],
        components: int | None,
        copy_rows: bool | None,
        rotate: bool = True,
        multiple: int = 1,
    ) -> None:
        axes = None if components is None else whole_number("components", components)
        self._count, dimensions = train.vectors.shape
        if axes and axes > dimensions:
            raise InputError(f"components can be {dimensions} at most, the data's dimensions")
        if axes and axes < dimensions and train.metric == "ip":
            raise InputError("components cannot be set under ip, which scans every dimension")
        space, self._disorder = space_for_ranking(train, axes, rotate, multiple)
        codes, facts = encode_all(space, train.vectors, train.threads)
        structure = build(space, codes, LOST_WEIGHT * facts[:, LOST])
        del codes, facts
        index = (
            space,
            structure,
            make_rows(train, dimensions > _SHORT_ROW if copy_rows is None else copy_rows),
        )
        self.searcher = Searcher(index, dimensions, train.threads)

    def candidates(self, k: int, checks: int) -> int:
        return _candidates(self._count, self._disorder, k, checks)

    def search_tree(
        self, search: Callable[..., None], queries: Vectors, k: int, checks: int
    ) -> Ids:
        leaves, checks = self.searcher.index[1].leaves, whole_number("checks", checks)
        candidates = self.candidates(k, checks)
        checks = max(checks, candidates * leaves.copies)
        most = batch_size(leaves, checks) if len(queries) > 1 else 1
        return self.searcher.answer(search, queries, k, checks, candidates, most=most)


@lru_cache
def _candidates(rows: int, disorder: float, k: int, checks: int) -> int:
    """How many points to re-rank: more with more effort, and where codes rank poorly."""
    effort = math.log2(2 + checks / math.sqrt(rows))
    spare = (k + 4) * effort * (0.02 + 0.8 * disorder) + checks * checks / (256 * rows)
    return min(rows, k + math.ceil(min(spare, 8 * k + 256)))
