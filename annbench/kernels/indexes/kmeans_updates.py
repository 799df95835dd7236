"""Inserting into a k-means tree and deleting from it.

A point takes a free slot in the leaf of its nearest centre. Leaves that have dwindled are
dissolved, and those that have swollen are clustered anew, so the centres follow the data as it
drifts.
"""

from collections.abc import Callable

import numpy as np

from annbench.kernels.codecs.blocks import empty_blocks, erase, write
from annbench.kernels.codecs.codec import BIAS, FAR, ID, Blocks, Codec
from annbench.kernels.distances import EUCLIDEAN, IP
from annbench.kernels.indexes.kmeans import cluster, nearest_centres, second_centres
from annbench.kernels.indexes.kmeans_tree import (
    ClusterTree,
    Shape,
    gaps_between,
    leanings_of,
    rows_by_label,
    spreads_of,
)
from annbench.kernels.simd.memory import Array, aligned_copy
from annbench.kernels.simd.vector import WIDTH

_DWINDLED, _SWOLLEN = 0.4, 1.8
"""Times a leaf's size at its birth."""
_USUAL_SHARE = 0.9
"""A row is a stranger if it is farther from its centre than this share of the rows are."""
_FINER = 2
"""Strangers get leaves of a size so many times smaller, since more of their kind may follow."""
type Coder = Callable[[Array], tuple[Array, Array]]
"""Gives the codes and corrections of rows."""


class TreeEditor:
    """The given tree stays as it is, since searches may be reading it."""

    def __init__(
        self, codec: Codec, tree: ClusterTree, shape: Shape, rows: int, coder: Coder, threads: int
    ) -> None:
        # The points are most of a tree, so they are copied only once one of them is to change.
        self._given_points = tree.leaves.blocks.points
        blocks = Blocks(self._given_points, aligned_copy(tree.leaves.blocks.headers))
        self.tree = tree._replace(
            centres=Blocks(*map(aligned_copy, tree.centres)),
            leaves=tree.leaves._replace(rows=rows, blocks=blocks),
            born=tree.born.copy(),
        )
        self._codec, self._plain = codec, codec._replace(metric=EUCLIDEAN)
        self._shape, self._coder, self._threads = shape, coder, threads

    def delete(self, rows: Array) -> None:
        self._erase(rows)
        sizes, born = self.tree.leaves.sizes, self.tree.born
        dwindled = (sizes < _DWINDLED * born) & (
            sizes < self._shape.leaf_size * self.tree.leaves.copies
        )
        if 0 < dwindled.sum() < (born > 0).sum():
            orphans = self._dissolve(dwindled)
            self.insert(orphans, *self._coder(orphans))

    def insert(self, rows: Array, codes: Array, corrections: Array) -> Array:
        """Gives each row's squared distance from the centre of its leaf."""
        tree = self.tree
        homes = self._homes(codes)
        count = len(rows)
        sizes = tree.leaves.sizes + np.bincount(homes[homes >= 0], minlength=len(tree.born))
        swollen = sizes > _SWOLLEN * np.maximum(
            tree.born, self._shape.leaf_size * tree.leaves.copies
        )
        if swollen.any():
            if len(moved := self._dissolve(swollen)):
                more = moved, *self._coder(moved)
                rows, codes, corrections = map(
                    np.concatenate, zip((rows, codes, corrections), more, strict=True)
                )
            bound = np.concatenate(
                [(swollen[homes] & (homes >= 0)).any(axis=1), np.ones(len(moved), bool)]
            )
            points = sizes[swollen].sum() / tree.leaves.copies
            homes = self._homes_with_more_leaves(codes, bound, points / self._shape.leaf_size)
        self._place(rows, codes, corrections, homes)
        return gaps_between(self._plain, codes[:count], self.tree.means[homes[:count, 0]])

    def regroup(self, rows: Array, gaps: Array, sample: Array) -> None:
        """Give leaves of their own to those of `rows` whose `gaps` are large for that `sample`."""
        others = np.setdiff1d(sample, rows)
        if not len(others):
            return
        codes, _ = self._coder(others)
        usual = gaps_between(self._plain, codes, self.tree.means[self._homes(codes)[:, 0]])
        strangers = rows[gaps > np.quantile(usual, _USUAL_SHARE)]
        if len(strangers):
            codes, corrections = self._coder(strangers)
            self._erase(strangers)
            count = _FINER * len(strangers) / self._shape.leaf_size
            homes = self._homes_with_more_leaves(codes, np.ones(len(codes), bool), count)
            self._place(strangers, codes, corrections, homes)

    def _homes_with_more_leaves(self, codes: Array, clustered: Array, count: float) -> Array:
        """Of all `codes`, once about so many leaves are made of the `clustered` ones."""
        fresh = self._add_leaves(codes[clustered], round(count))
        homes = self._homes(codes)
        sizes = np.bincount(homes[homes >= 0], minlength=len(self.tree.born))
        self.tree.born[fresh] = sizes[fresh].clip(1)
        return homes

    def _place(self, rows: Array, codes: Array, corrections: Array, homes: Array) -> None:
        points, leaves = np.nonzero(homes >= 0)[0], self.tree.leaves
        blocks, starts, places = _free_places(
            leaves.codec, leaves.blocks, leaves.starts, homes[homes >= 0], self.tree.born > 0
        )
        if blocks.points is self._given_points:
            blocks = blocks._replace(points=aligned_copy(blocks.points))
        write(leaves.codec, blocks, places, codes[points], rows[points], corrections[points])
        self._set_leaves(blocks, starts)

    def _homes(self, codes: Array) -> Array:
        """(points, copies) leaves, or -1."""
        tree, alive = self.tree, np.flatnonzero(self.tree.born)
        leanings = None if self._codec.metric == IP else tree.leanings[alive]
        nearest = nearest_centres(self._plain, tree.means[alive], codes, self._threads, leanings)
        homes = [nearest[:, 0]]
        if tree.leaves.copies > 1:
            homes.append(
                second_centres(self._plain, tree.means[alive], codes, nearest, self._threads)
            )
        return np.asarray(np.append(alive, -1)[np.column_stack(homes)])

    def _erase(self, rows: Array) -> None:
        leaves, doomed = self.tree.leaves, np.zeros(self.tree.leaves.rows + 1, bool)
        doomed[rows] = True
        erase(leaves.blocks, doomed[leaves.blocks.headers[:, ID]])
        self._set_leaves(leaves.blocks, leaves.starts)

    def _dissolve(self, leaves: Array) -> Array:
        """Remove these leaves' centres, and every copy of their points. Gives those points."""
        tree = self.tree
        ids = tree.leaves.blocks.headers[:, ID][leaves.repeat(np.diff(tree.leaves.starts))]
        self._erase(rows := np.unique(ids[ids >= 0]).astype(np.int64))
        erase(tree.centres, np.isin(tree.centres.headers[:, ID], ~np.flatnonzero(leaves)))
        tree.born[leaves] = 0
        return rows

    def _add_leaves(self, codes: Array, wanted: int) -> Array:
        """Cluster `codes` into empty leaves under the root, numbered as dissolved ones were."""
        tree, random = self.tree, np.random.default_rng(len(codes))
        count = min(max(2, wanted), len(codes))
        means, nearest = cluster(
            self._plain, codes, count, self._shape.iterations, random, self._threads
        )
        members = rows_by_label(np.arange(len(codes)), nearest[:, 0], count)
        used = [at for at, own in enumerate(members) if len(own)]
        leanings = leanings_of(
            self._codec,
            spreads_of(self._plain, codes, [members[at] for at in used], means[used], threads=1),
        )
        extra = max(len(used) - int((tree.born == 0).sum()), 0)
        all_means, all_leanings, born = (
            np.concatenate([each, np.zeros((extra, *each.shape[1:]), each.dtype)])
            for each in (tree.means, tree.leanings, tree.born)
        )
        numbers = np.flatnonzero(born == 0)[: len(used)]
        all_means[numbers], all_leanings[numbers], born[numbers] = means[used], leanings, 1
        nodes = np.ones(len(tree.starts) - 1, bool)
        centres, starts, places = _free_places(
            self._codec, tree.centres, tree.starts, 0 * numbers, nodes
        )
        write(self._codec, centres, places, means[used], ~numbers, leanings)
        leaves = tree.leaves._replace(starts=np.pad(tree.leaves.starts, (0, extra), "edge"))
        self.tree = ClusterTree(centres, starts, leaves, all_means, all_leanings, born)
        return numbers

    def _set_leaves(self, blocks: Blocks, starts: Array) -> None:
        filled = np.concatenate([[0], (blocks.headers[:, ID] >= 0).sum(axis=1).cumsum()])
        sizes = np.diff(filled[starts])
        leaves = self.tree.leaves._replace(
            blocks=blocks, starts=starts, sizes=sizes, fewest=np.sort(sizes).cumsum()
        )
        self.tree = self.tree._replace(leaves=leaves)


def homes_of(tree: ClusterTree) -> Array:
    """A leaf of each row."""
    leaves, homes = tree.leaves, np.zeros(tree.leaves.rows + 1, np.int32)
    homes[leaves.blocks.headers[:, ID]] = np.arange(len(leaves.sizes)).repeat(
        np.diff(leaves.starts)
    )[:, None]
    return homes


def _free_places(
    codec: Codec, blocks: Blocks, starts: Array, owners: Array, alive: Array
) -> tuple[Blocks, Array, Array]:
    """A free slot in the run of blocks of each of `owners`; with the blocks and their starts.

    If a run is full, the blocks are copied with more room, and without those that are empty.
    """
    wanted = np.bincount(owners, minlength=len(alive))
    free = blocks.headers[:, BIAS] == FAR
    runs = np.arange(len(alive)).repeat(np.diff(starts))
    if (np.bincount(runs, free.sum(axis=1), len(alive)) < wanted).any():
        kept = np.flatnonzero(~free.all(axis=1))
        room = np.bincount(runs[kept], free[kept].sum(axis=1), len(alive)).astype(np.int64)
        held = np.bincount(runs[kept], minlength=len(alive))
        counts = np.maximum(held + np.maximum(-((room - wanted) // WIDTH), 0), alive)
        starts = np.concatenate([[0], counts.cumsum()])
        targets = starts[runs[kept]] + np.arange(len(kept)) - (held.cumsum() - held)[runs[kept]]
        old, blocks = blocks, empty_blocks(codec, int(starts[-1]))
        blocks.points[targets], blocks.headers[targets] = old.points[kept], old.headers[kept]
        free = blocks.headers[:, BIAS] == FAR
    slots, order = np.flatnonzero(free), np.argsort(owners, kind="stable")
    firsts = np.searchsorted(slots, starts[:-1] * WIDTH) - (wanted.cumsum() - wanted)
    places = np.empty(len(owners), np.int64)
    places[order] = slots[firsts[owners[order]] + np.arange(len(owners))]
    return blocks, starts, places
