"""What every approximate index starts from, and how a tree of leaves answers."""

import math
from collections.abc import Callable
from typing import Any

from annbench.algorithm import TrainingSet
from annbench.arrays import Ids, Vectors
from annbench.kernels.batches import answer
from annbench.kernels.effort import whole_number
from annbench.kernels.fitting import LOST_WEIGHT, space_for_ranking
from annbench.kernels.leaves import batch_size
from annbench.kernels.memory import Array
from annbench.kernels.rerank import make_rows
from annbench.kernels.space import LOST, encode_all


class Ranking:
    """A coded space that finds candidates, and full rows that settle their order."""

    def __init__(
        self, train: TrainingSet, components: int | None, rotate: bool = True, multiple: int = 1
    ) -> None:
        axes = None if components is None else whole_number("components", components)
        self.space, self.disorder = space_for_ranking(train, axes, rotate, multiple)
        self.rows, self.threads = make_rows(train), train.threads

    def encode(self) -> tuple[Array, Array]:
        """The training set's codes, and the penalties for what the codes leave out."""
        codes, facts = encode_all(self.space, self.rows.vectors, self.threads)
        return codes, LOST_WEIGHT * facts[:, LOST]

    def candidates(self, k: int, checks: int) -> int:
        """How many points to re-rank: more with more effort, and where codes rank poorly."""
        rows = len(self.rows.vectors)
        effort = math.log2(2 + checks / math.sqrt(rows))
        spare = (k + 4) * effort * (0.02 + 2.4 * self.disorder**2) + checks * checks / (256 * rows)
        return min(rows, k + math.ceil(min(spare, 8 * k + 256)))

    def search_tree(
        self, search: Callable[..., None], tree: Any, queries: Vectors, k: int, checks: int
    ) -> Ids:
        checks = whole_number("checks", checks)
        candidates = self.candidates(k, checks)
        checks = max(checks, candidates * tree.leaves.copies)
        most = batch_size(tree.leaves, checks) if len(queries) > 1 else 1
        arguments = self.space, tree, self.rows, checks, candidates
        return answer(search, arguments, self.space, queries, k, self.threads, most)
