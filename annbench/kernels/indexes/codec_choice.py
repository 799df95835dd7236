"""The codec of an approximate index: the cheapest that ranks the probes' neighbours well."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.codec import Codec
from annbench.kernels.codecs.encoding import RESIDUAL, encode_all
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.codecs.subsample import Subsample
from annbench.kernels.indexes.kmeans import nearest_points
from annbench.kernels.indexes.probes import Probes
from annbench.kernels.simd.memory import Array

_RESIDUAL_WEIGHT = 0.25
"""Neighbours' residuals partly agree, so a cost gets half of what an unrelated one would add."""
_K, _POOLED = 10, 48
_ALLOWED = 0.04
"""The share of the k nearest that may rank below 2 k by their codes."""


class Distortion(NamedTuple):
    """The share of the true k nearest that a codec ranks below k, below 2 k and below 8 k."""

    near: float
    middle: float
    far: float


def residual_corrections(statistics: Array) -> Array:
    """What to add to each point's costs for the part that its code leaves out."""
    residuals = statistics[:, RESIDUAL]
    # A large residual may be just what the query has too, so it must not hide a point.
    return np.asarray(_RESIDUAL_WEIGHT * np.minimum(residuals, np.quantile(residuals, 0.99)))


def choose_codec(sample: Subsample, probes: Probes, whole_lines: bool) -> tuple[Codec, Distortion]:
    """Rows that are far from a probe but may seem near are those around the other probes."""
    pool = np.unique(probes.neighbours[:, :_POOLED])
    vectors, threads = sample.train.vectors[pool], sample.train.threads
    k = min(_K, probes.distances.shape[1])

    def distortion(codec: Codec) -> Distortion:
        codes, statistics = encode_all(codec, vectors, threads)
        blocks = pack(codec, codes, padded(np.arange(len(pool))), residual_corrections(statistics))
        queries = encode_all(codec, probes.queries, threads, as_queries=True).codes
        found = nearest_points(codec, blocks, queries, 8 * k + 1)
        found = np.where(found < 0, -1, pool[found])
        recalls = (probes.recalls(found[:, : n * k + 1], k) if k else 1 for n in (1, 2, 8))
        return Distortion(*(1 - float(np.mean(each)) for each in recalls))

    options = {
        (codec.words, not codec.pca.step, kind is SQ8, codec.pca.kept): codec
        for axes in sample.axis_counts()
        for kind in sample.precisions(axes)
        for rough in {False, kind is SQ8}
        for codec in [sample.codec(axes, kind, whole_lines, rough)]
    }
    tried = []
    for _, codec in sorted(options.items(), key=lambda option: option[0]):
        tried.append((codec, distortion(codec)))
        if tried[-1][1].middle <= _ALLOWED:
            return tried[-1]
    least = min(found.middle for _, found in tried)
    return next(each for each in tried if each[1].middle <= least + _ALLOWED)
