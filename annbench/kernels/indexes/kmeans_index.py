"""The index of `kmeans-tree`: a leaf index that also takes updates."""

import math
from functools import partial

import numpy as np

from annbench.kernels.codecs.encoding import encode_all
from annbench.kernels.indexes.approximate import LeafIndex, as_numbers
from annbench.kernels.indexes.codec_choice import with_corrections
from annbench.kernels.indexes.kmeans_search import search_kmeans_tree, search_kmeans_tree_filtered
from annbench.kernels.indexes.kmeans_tree import Shape, build_kmeans_tree
from annbench.kernels.indexes.kmeans_updates import TreeEditor
from annbench.kernels.search.refine_store import with_inserted
from annbench.kernels.simd.memory import Array, with_room
from annbench.plugin.protocol import TrainingSet

_MOST_GROWTH, _LEAST_LIVE, _MOST_MISFITS = 4, 0.7, 0.1
"""Past these shares, the index asks for a fresh build: of its size when it was built, of the row
numbers in use, and of its rows."""


class KMeansIndex(LeafIndex):
    kernel, filtered_kernel = search_kmeans_tree, search_kmeans_tree_filtered

    def __init__(
        self,
        train: TrainingSet,
        shape: Shape,
        components: int | None,
        copy_rows: bool | None,
        compact: bool,
        bits: int | None,
    ) -> None:
        self._shape, self.counted, self._misfits = shape, 1 + bool(shape.spill), 0.0
        super().__init__(
            train, partial(build_kmeans_tree, shape=shape), components, copy_rows, compact, bits
        )
        self._built = self.rows, self._defaults, self._ordinary

    def update(self, train: TrainingSet, rows: Array, inserted: bool) -> bool:
        """False if a fresh build is due. The index may then be no longer valid."""
        train, (codec, tree, store) = as_numbers(train), self.searcher.index
        assert train.live is not None
        count, live, rows = (
            len(train.vectors),
            int(np.count_nonzero(train.live)),
            rows.astype(np.int64),
        )
        if live > _MOST_GROWTH * self._built[0] or (not inserted and live < _LEAST_LIVE * count):
            return False

        def coder(rows: Array) -> tuple[Array, Array]:
            codes, statistics = encode_all(codec, train.vectors[rows], train.threads)
            return codes, self._fit.corrections(statistics)

        editor = TreeEditor(codec, tree, self._shape, count, coder, train.threads)
        kept = self._beside.index[0].codes if self._attributes else None
        if inserted:
            codes, statistics = encode_all(codec, train.vectors[rows], train.threads)
            if not self._unpacks:
                self._misfits += self._fit.misfits(statistics)
                if self._misfits > _MOST_MISFITS * live or not (
                    store := with_inserted(store, train, rows)
                ):
                    return False
            editor.insert(rows, codes, corrections := self._fit.corrections(statistics))
            if kept is not None:
                (kept := with_room(kept, count))[rows] = with_corrections(codec, codes, corrections)
        else:
            self._misfits *= live / (live + len(rows))
            editor.delete(rows)
        self.searcher = self.searcher.holding(codec, editor.tree, store)
        if kept is not None:
            self._keep_for_filters(train, kept)
        self.rows, self._last, growth = count, (None,) * 4, max(live / self._built[0], 1)
        self._defaults, self._ordinary = (
            tuple(math.ceil(effort * growth) for effort in efforts) for efforts in self._built[1:]
        )
        return True
