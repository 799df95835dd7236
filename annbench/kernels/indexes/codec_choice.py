"""The codec of an approximate index: the cheapest that ranks the probes' neighbours well."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.codec import Codec
from annbench.kernels.codecs.encoding import RESIDUAL, encode_all
from annbench.kernels.codecs.float32 import Float32
from annbench.kernels.codecs.small import BY_BITS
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
_LEAST_WORDS = {2: 96, 4: 16}
"""By bits: how long a code must be for its fewer bytes to be worth more re-ranking."""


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


def choose_codec(
    sample: Subsample, probes: Probes, whole_lines: bool, bits: int | None, compact: bool
) -> tuple[Codec, Codec, Distortion]:
    """With the codec of its leaves, which have these `bits`, or by default the fewest that pay.

    Rows that are far from a probe but may seem near are those around the other probes.
    """
    pool = np.unique(probes.neighbours[:, :_POOLED])
    vectors, threads = sample.train.vectors[pool], sample.train.threads
    k = min(_K, probes.distances.shape[1])

    def distortion(codec: Codec, leaf_codec: Codec) -> Distortion:
        codes, statistics = encode_all(codec, vectors, threads)
        slots, corrections = padded(np.arange(len(pool))), residual_corrections(statistics)
        queries = encode_all(codec, probes.queries, threads, as_queries=True).codes
        blocks = pack(leaf_codec, codes, slots, corrections)
        found = nearest_points(leaf_codec, blocks, queries, 8 * k + 1)
        hits = probes.hits(np.where(found < 0, -1, pool[found]), k) if k else np.ones((1, 1))
        recalls = (hits[:, : n * k + 1].sum(axis=1) / max(k, 1) for n in (1, 2, 8))
        return Distortion(*(1 - float(np.minimum(each, 1).mean()) for each in recalls))

    tried: list[tuple[Codec, Distortion]] = []
    for codec in _cheapest_first(sample, whole_lines):
        tried.append((codec, distortion(codec, codec)))
        if tried[-1][1].middle <= _ALLOWED:
            break
    least = min(found.middle for _, found in tried)
    codec, found = next(
        each for each in tried if each[1].middle <= _ALLOWED + least * (least > _ALLOWED)
    )
    paying = [n for n, words in _LEAST_WORDS.items() if codec.words >= words or (compact and n > 2)]
    for each in ([bits] if bits else paying) if isinstance(codec, SQ8) else ():
        small = distortion(codec, leaf_codec := BY_BITS[each](*codec))
        allowed = _ALLOWED * max(1, codec.words / 24)  # a longer scan pays for more re-ranking
        if bits or (small.middle <= found.middle + allowed and small.far <= found.far + 0.001):
            return codec, leaf_codec, small
    return codec, codec, found


def _cheapest_first(sample: Subsample, whole_lines: bool) -> Iterator[Codec]:
    options = [
        (axes * (1 if kind is SQ8 else 4), not rough, kind is SQ8, axes)
        for axes in sample.axis_counts()
        for kind in sample.precisions(axes)
        for rough in {False, kind is SQ8}
    ]
    seen = set()
    for _, precise, in_bytes, axes in sorted(options):
        codec = sample.codec(axes, SQ8 if in_bytes else Float32, whole_lines, not precise)
        if (identity := (codec.words, codec.pca.step, in_bytes, codec.pca.kept)) not in seen:
            seen.add(identity)
            yield codec
