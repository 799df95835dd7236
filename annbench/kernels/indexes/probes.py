"""Rows of the training set that stand in for queries, with their true neighbours among all rows.

They choose the codec and the default effort. A quarter are the most unusual rows, since a random
sample would miss a rare kind that users still ask about.
"""

from dataclasses import dataclass

import numpy as np

from annbench._util.arrays import Ids, Vectors
from annbench.kernels.codecs.blocks import centre_costs, pack, padded
from annbench.kernels.codecs.bounds import Bound
from annbench.kernels.codecs.encoding import LENGTH, RESIDUAL, encode_sparingly
from annbench.kernels.codecs.float32 import Float32
from annbench.kernels.codecs.subsample import Subsample
from annbench.kernels.distances import EUCLIDEAN, distances_to
from annbench.kernels.search.plain_scan import scan_plainly
from annbench.kernels.simd.memory import Array, frozen
from annbench.kernels.simd.threads import in_slices
from annbench.plugin.protocol import TrainingSet

NEIGHBOURS = 100
_ORDINARY, _UNUSUAL = 192, 64
_STRANGE = 9
"""A squared residual this many times the median means that the axes miss a kind of row."""


@dataclass(frozen=True)
class Probes:
    train: TrainingSet
    rows: Array
    unusual: Array
    """For each, whether it is."""
    queries: Vectors
    neighbours: Ids
    """With the probe itself."""
    distances: Array
    """Of the neighbours but the probe itself, ascending."""

    def hits(self, found: Ids, k: int) -> Array:
        """Which of `found` are among their probe's k nearest other rows. Ties count."""
        others = np.where(found == self.rows[:, None], -1, found)
        limits = self.distances[:, k - 1, None]
        return _distances(self.train, self.queries, others) <= limits + 1e-12 * abs(limits)

    def recalls(self, found: Ids, k: int) -> Array:
        return np.asarray(np.minimum(self.hits(found, k).sum(axis=1) / k, 1))


def make_probes(sample: Subsample) -> Probes:
    train, count = sample.train, len(sample.train.vectors)
    ordinary = sample.random.choice(count, min(count, _ORDINARY), replace=False)
    rows = np.concatenate([ordinary, _unusual(sample, ordinary)])
    queries, k = frozen(train.vectors[rows]), min(NEIGHBOURS + 1, count)
    neighbours = scan_without_index(sample, queries, k)
    return probes_among(train, rows, np.arange(len(rows)) >= len(ordinary), queries, neighbours)


def probes_among(
    train: TrainingSet, rows: Array, unusual: Array, queries: Vectors, neighbours: Ids
) -> Probes:
    """Whose true neighbours are taken to be among these."""
    others = np.where(neighbours == rows[:, None], -1, neighbours)
    distances = np.sort(_distances(train, queries, others))[:, : neighbours.shape[1] - 1]
    return Probes(train, rows, unusual, queries, neighbours, distances)


def scan_without_index(sample: Subsample, queries: Vectors, k: int) -> Ids:
    """The true neighbours among all the rows that were sampled from."""
    floats, train = Bound(sample.plain_codec(Float32), 0.0, 0.0), sample.train
    found = in_slices(
        lambda s: scan_plainly(floats, train.vectors, queries[s], k), len(queries), train.threads
    )
    return np.concatenate(found)


def _unusual(sample: Subsample, ordinary: Array) -> Array:
    """Among the rows farthest from any ordinary one, and from the first principal axes."""
    train, axes = sample.train, next(sample.axis_counts())
    codec = sample.codec(axes, sample.precisions(axes)[0], rough=True)
    codes, statistics = encode_sparingly(codec, train.vectors, train.threads)
    plain, residuals = codec._replace(metric=EUCLIDEAN), statistics[:, RESIDUAL]
    blocks = pack(plain, codes, padded(ordinary))
    gaps = in_slices(
        lambda s: centre_costs(plain, blocks, codes[s]).min(axis=1), len(codes), train.threads
    )

    def among_largest(values: Array, count: int) -> Array:
        size = min(max(count, len(values) // 1000), len(values))
        return sample.random.permutation(np.argpartition(-values, size - 1)[:size])[:count]

    if not residuals.any():
        return among_largest(np.concatenate(gaps), _UNUSUAL)
    far, apart = (among_largest(each, _UNUSUAL // 2) for each in (np.concatenate(gaps), residuals))
    floor = np.median(residuals) + 1e-3 * np.median(statistics[:, LENGTH]) ** 2
    if np.median(residuals[apart]) > _STRANGE * floor:
        sample.learn_axes(*apart)
    return np.concatenate([far, apart])


def _distances(train: TrainingSet, queries: Vectors, ids: Ids) -> Array:
    return distances_to(train.vectors, queries, ids, train.metric, train.threads)
