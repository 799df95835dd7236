"""What every approximate index starts from, and how a tree of leaves answers."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from annbench._util.arrays import Ids, Vectors
from annbench.errors import InputError
from annbench.kernels.codecs.codec import Codec
from annbench.kernels.codecs.encoding import RESIDUAL, encode_all
from annbench.kernels.codecs.training import RESIDUAL_WEIGHT, described, train_for_ranking
from annbench.kernels.search.batches import Searcher
from annbench.kernels.search.effort import whole_number
from annbench.kernels.search.leaves import batch_size
from annbench.kernels.search.refine import make_refine_store
from annbench.kernels.simd.memory import Array
from annbench.plugin.protocol import TrainingSet

_SHORT_ROW = 128
"""Up to this many dimensions, a compact copy of the rows is no faster to read than they are."""


class ApproximateIndex:
    """A structure over codes that finds candidates, and full rows that refine their order.

    `build(codec, codes, corrections)` makes the structure; the corrections stand for what the codes
    leave out. A search kernel finds `(codec, structure, rows)` in its handle.
    """

    def __init__(
        self,
        train: TrainingSet,
        build: Callable[[Codec, Array, Array], Any],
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
        codec, self._distortion = train_for_ranking(train, axes, rotate, multiple)
        codes, statistics = encode_all(codec, train.vectors, train.threads)
        structure = build(codec, codes, RESIDUAL_WEIGHT * statistics[:, RESIDUAL])
        del codes, statistics
        index = (
            codec,
            structure,
            make_refine_store(train, dimensions > _SHORT_ROW if copy_rows is None else copy_rows),
        )
        self.searcher = Searcher(index, dimensions, train.threads)

    def describe(self) -> dict[str, object]:
        codec, _, store = self.searcher.index
        copy = "uint8" if len(store.narrow) else "uint16" if len(store.wide) else "float32"
        return described(codec) | {"refine": copy}

    def candidates(self, k: int, checks: int) -> int:
        return _candidates(self._count, self._distortion, k, checks)

    def search_tree(
        self, search: Callable[..., None], queries: Vectors, k: int, checks: int
    ) -> Ids:
        leaves, checks = self.searcher.index[1].leaves, whole_number("checks", checks)
        candidates = self.candidates(k, checks)
        checks = max(checks, candidates * leaves.copies)
        most = batch_size(leaves, checks) if len(queries) > 1 else 1
        return self.searcher.answer(search, queries, k, checks, candidates, most=most)


@lru_cache
def _candidates(rows: int, distortion: float, k: int, checks: int) -> int:
    """How many points to re-rank: more with more effort, and where codes rank poorly."""
    effort = math.log2(2 + checks / math.sqrt(rows))
    spare = (k + 4) * effort * (0.02 + 0.8 * distortion) + checks * checks / (256 * rows)
    return min(rows, k + math.ceil(min(spare, 8 * k + 256)))
