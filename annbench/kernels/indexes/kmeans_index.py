"""The index of `kmeans-tree`: a leaf index that takes updates, and whose default effort follows.

Rows of a new kind scatter over leaves that are all about as far from them, so a search at the old
effort misses most. After each update a few rows are therefore searched for. If their recall has
fallen, the index tries, in turn: new leaves for those rows, a greater effort, and a fresh build.
"""

import math
from copy import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from annbench.kernels.codecs.encoding import encode_all
from annbench.kernels.distances import as_array
from annbench.kernels.indexes.approximate import RISE, LeafIndex, as_numbers
from annbench.kernels.indexes.codec_choice import with_corrections
from annbench.kernels.indexes.kmeans_search import search_kmeans_tree, search_kmeans_tree_filtered
from annbench.kernels.indexes.kmeans_tree import Shape, build_kmeans_tree
from annbench.kernels.indexes.kmeans_updates import TreeEditor
from annbench.kernels.indexes.probes import Probes, probes_among
from annbench.kernels.search.refine_store import RefineStore, with_inserted
from annbench.kernels.simd.memory import Array, frozen, with_room
from annbench.plugin.protocol import TrainingSet


class _Counts(NamedTuple):
    """Of the three kinds of probes. The recall that counts is that of the worst kind."""

    farthest: int
    arrived: int
    any: int


# Past these shares, the index asks for a fresh build.
_MOST_GROWTH = 4  # of its size when it was built
_LEAST_LIVE = 0.7  # of the row numbers in use
_MOST_MISFITS = 0.1  # of its rows

_K = 10
_GLANCE = _Counts(farthest=6, arrived=12, any=6)
"""The probes after every update. Their truth is what `_GLANCE_EFFORT` times the effort finds."""
_GLANCE_EFFORT = 4
_SUSPICIOUS = 0.87
_LOOK = _Counts(farthest=32, arrived=96, any=64)
"""The probes once that glance is suspicious. Their truth is from a scan of all codes."""
_SAMPLED = 512
_TARGET = 0.93
_OUTLIERS_ALLOWANCE = 0.15
"""Without any drift, the farthest rows of MNIST, SIFT and text embeddings have a recall of 0.89."""
_LOST = 0.1
"""If that scan itself misses this share, the codes no longer suit the rows."""
_FARTHEST_SHARE = 0.02
"""Of the new rows. Those that lie farthest from their centres are the likeliest to be missed."""
_MOST_STRETCH = 2
_LEAST_CHANGED = 0.02
"""A greater stretch calls for a fresh build, once this share of the rows has changed."""


class KMeansIndex(LeafIndex):
    kernel, filtered_kernel = search_kmeans_tree, search_kmeans_tree_filtered
    _stretch = 1.0
    """How many times the efforts of the build the rows have come to need."""
    _changed = 0
    """Rows inserted or deleted since the build."""

    def __init__(
        self,
        train: TrainingSet,
        shape: Shape,
        components: int | None,
        copy_rows: bool | None,
        compact: bool,
        bits: int | None,
        refine_bits: int | None,
    ) -> None:
        self._shape = shape
        self.counted = 1 + bool(shape.spill)
        self._misfits = 0.0
        build = partial(build_kmeans_tree, shape=shape)
        super().__init__(train, build, components, copy_rows, compact, bits, refine_bits)
        self._built = self.rows, self._defaults, self._ordinary

    def updated(self, train: TrainingSet, rows: Array, inserted: bool) -> Self | None:
        """A copy that has taken the update, or None if a fresh build is due.

        This index can still be searched. Rows that are inserted must be none of its own.
        """
        changed = copy(self)
        is_sound = changed._update(as_numbers(train), rows.astype(np.int64), inserted)
        return changed if is_sound else None

    def _update(self, train: TrainingSet, rows: Array, inserted: bool) -> bool:
        assert train.live is not None
        codec, tree, store = self.searcher.index
        rows_at_build, _, _ = self._built
        self.rows = len(train.vectors)
        self._changed += len(rows)
        live = int(np.count_nonzero(train.live))
        if live > _MOST_GROWTH * rows_at_build or (not inserted and live < _LEAST_LIVE * self.rows):
            return False

        def coder(rows: Array) -> tuple[Array, Array]:
            codes, statistics = encode_all(codec, train.vectors[rows], train.threads)
            return codes, self._fit.corrections(statistics)

        editor = TreeEditor(codec, tree, self._shape, self.rows, coder, train.threads)
        kept = self._beside.index[0].codes if self._attributes else None
        gaps = np.empty(0)
        if inserted:
            codes, statistics = encode_all(codec, train.vectors[rows], train.threads)
            if not self._unpacks:
                self._misfits += self._fit.misfits(statistics)
                store = with_inserted(store, train, rows)
                if store is None or self._misfits > _MOST_MISFITS * live:
                    return False
            corrections = self._fit.corrections(statistics)
            gaps = editor.insert(rows, codes, corrections)
            if kept is not None:
                kept = with_room(kept, self.rows)
                kept[rows] = with_corrections(codec, codes, corrections)
        else:
            self._misfits *= live / (live + len(rows))
            editor.delete(rows)
        self._hold(editor, store, live)
        if not self._keep_recall(train, editor, rows[: len(gaps)], gaps, live):
            return False
        if kept is not None:
            self._keep_for_filters(train, kept)
        return True

    def _hold(self, editor: TreeEditor, store: RefineStore, live: int) -> None:
        self.searcher = self.searcher.holding(self.searcher.index[0], editor.tree, store)
        self._scale_efforts(live)

    def _scale_efforts(self, live: int) -> None:
        rows_at_build, defaults, ordinary = self._built
        # Leaves grow with the index, so the same share of them holds more points.
        growth = max(live / rows_at_build, 1)
        self._defaults = tuple(math.ceil(effort * growth * self._stretch) for effort in defaults)
        self._ordinary = tuple(math.ceil(effort * growth) for effort in ordinary)
        self._worked_out = {}

    def _keep_recall(
        self, train: TrainingSet, editor: TreeEditor, arrived: Array, gaps: Array, live: int
    ) -> bool:
        """False if only a fresh build can. `gaps` are from the new rows to their centres."""
        if live <= sum(_LOOK):  # a search then checks nearly every row
            return True
        random = np.random.default_rng(self._changed)
        far_count = max(_LOOK.farthest, int(_FARTHEST_SHARE * len(gaps)))
        pools = arrived[np.argsort(-gaps)[:far_count]], arrived, self._some_live(train, random)

        def drawn(counts: _Counts) -> list[Array]:
            pairs = zip(pools, counts, strict=True)
            return [random.choice(pool, count) if len(pool) else pool for pool, count in pairs]

        _, most = self._efforts_range()
        effort, depth = self._chosen_efforts(_K + 1, None, None)
        glance = self._check(train, drawn(_GLANCE), _GLANCE_EFFORT * effort, 2 * depth)
        if self._recall(glance) >= _SUSPICIOUS:
            return True

        check = self._check(train, drawn(_LOOK), most, max(10 * _K, 2 * depth))
        attainable = check.recall(check.probes.neighbours[:, : _K + 1])
        if attainable < 1 - _LOST:
            return False
        target = min(_TARGET, attainable - 0.02)
        if self._recall(check) < target and len(arrived):
            editor.regroup(arrived, gaps, pools[-1])
            self._hold(editor, self.searcher.index[2], live)
        while self._recall(check) < target:
            is_worn = self._stretch * RISE > _MOST_STRETCH and self._changed > _LEAST_CHANGED * live
            if is_worn or self._chosen_efforts(_K + 1, None, None)[0] >= most:
                return False
            self._stretch *= RISE
            self._scale_efforts(live)
        return True

    def _check(self, train: TrainingSet, kinds: list[Array], effort: int, depth: int) -> _Check:
        """Of these rows. A search with that effort and depth stands for their truth."""
        rows = np.concatenate(kinds)
        queries = frozen(train.vectors[rows])
        depth = min(depth, self.rows)
        # Without the rows, a search cannot tell which of its candidates are truly the nearest.
        has_rows = len(as_array(self.searcher.index[2].stored)) > 0
        count = _K + 1 if has_rows or self._unpacks else depth
        efforts = self._efforts(count, effort, depth)
        most = self._batch_size(*efforts)
        found = self.searcher.answer(type(self).kernel, queries, count, efforts, most)
        probes = probes_among(train, rows, np.zeros(len(rows), bool), queries, found)
        return _Check(probes, np.arange(len(kinds)).repeat([len(each) for each in kinds]))

    def _some_live(self, train: TrainingSet, random: np.random.Generator) -> Array:
        assert train.live is not None
        drawn = random.integers(self.rows, size=_SAMPLED)  # most rows are live
        return np.asarray(drawn[train.live[drawn]])

    def _recall(self, check: _Check) -> float:
        """At the default effort."""
        efforts = self._chosen_efforts(_K + 1, None, None)
        return check.recall(self._probe(check.probes, _K + 1, *efforts))


class _Check(NamedTuple):
    probes: Probes
    kinds: Array
    """Each probe's, as its place in `_Counts`."""

    def recall(self, found: Array) -> float:
        """Of the worst kind."""
        recalls = self.probes.recalls(found, _K) + np.where(self.kinds == 0, _OUTLIERS_ALLOWANCE, 0)
        return min(float(recalls[self.kinds == kind].mean()) for kind in np.unique(self.kinds))
