"""The codec of an approximate index: the cheapest that ranks the probes' neighbours well."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.codec import BIAS, TAIL, Codec
from annbench.kernels.codecs.encoding import LENGTH, RESIDUAL, ROUNDING, encode_all
from annbench.kernels.codecs.float32 import Float32
from annbench.kernels.codecs.small import BY_BITS, nibble_stride
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.codecs.subsample import Subsample
from annbench.kernels.distances import IP
from annbench.kernels.indexes.kmeans import nearest_points
from annbench.kernels.indexes.probes import Probes
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.vector import LINE

_RESIDUAL_WEIGHT = 0.25
"""Neighbours' residuals partly agree, so a cost gets half of what an unrelated one would add."""
_K, _POOLED = 10, 48
_ALLOWED = 0.04
"""The share of the k nearest that may rank below 2 k by their codes."""
_MOST_LOST, _SLIGHT = 0.012, 0.015
_LEAST_WORDS = {2: 96, 4: 16}
"""By bits: how long a code must be for its fewer bytes to be worth more re-ranking."""


class Distortion(NamedTuple):
    """The share of the true k nearest that a codec ranks below k, below 2 k and below 8 k."""

    near: float = 0.0
    middle: float = 0.0
    far: float = 0.0
    lost: float = 0.0
    """The share of the probes with over a third of theirs below 2 k, as in a tight clump."""

    @property
    def is_allowed(self) -> bool:
        return self.middle <= _ALLOWED and self.lost <= _MOST_LOST

    @property
    def is_slight(self) -> bool:
        """The codes alone order neighbours about as well as a copy of the rows in bytes would."""
        return self.near <= _SLIGHT and self.lost == 0


class Fit(NamedTuple):
    """How well a codec holds the rows that it was made for."""

    residual: float  # that nearly all stay within
    loss: float  # the same, of all that coding loses, squared

    @classmethod
    def of(cls, statistics: Array) -> Fit:
        some = statistics[:: 1 + len(statistics) // 100_000]
        return cls(
            float(np.quantile(some[:, RESIDUAL], 0.99)), float(np.quantile(_losses(some), 0.95))
        )

    def corrections(self, statistics: Array) -> Array:
        """What to add to each point's costs for the part that its code leaves out."""
        # A large residual may be just what the query has too, so it must not hide a point.
        return np.asarray(_RESIDUAL_WEIGHT * np.minimum(statistics[:, RESIDUAL], self.residual))

    def misfits(self, statistics: Array) -> float:
        """How many of these rows it holds badly. One that it holds very badly counts four times."""
        return float(np.clip(_losses(statistics) / (self.loss + 1e-300) - 1, 0, 4).sum())


def _losses(statistics: Array) -> Array:
    floats = (1e-5 * statistics[:, LENGTH]) ** 2
    return np.asarray(statistics[:, RESIDUAL] + statistics[:, ROUNDING] ** 2 + floats)


def with_corrections(codec: Codec, codes: Array, corrections: Array) -> Array:
    """The codes, changed in place so that `score_row` gives what a block of them would."""
    biases = codes[:, BIAS - TAIL].view(np.float32)
    biases[:] = (codec.metric != IP) * biases + corrections
    return codes


def in_whole_lines(codec: Codec) -> Codec:
    return codec._replace(stride=codec.stride + -codec.stride % LINE)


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
        slots, corrections = (
            padded(np.arange(len(pool))),
            Fit.of(statistics).corrections(statistics),
        )
        queries = encode_all(codec, probes.queries, threads, as_queries=True).codes
        blocks = pack(leaf_codec, codes, slots, corrections)
        found = nearest_points(leaf_codec, blocks, queries, 8 * k + 1)
        hits = probes.hits(np.where(found < 0, -1, pool[found]), k) if k else np.ones((1, 1))
        misses = [
            1 - np.minimum(hits[:, : n * k + 1].sum(axis=1) / max(k, 1), 1) for n in (1, 2, 8)
        ]
        return Distortion(*(float(each.mean()) for each in (*misses, misses[1] > 1 / 3)))

    tried: list[tuple[Codec, Distortion]] = []
    for codec in _cheapest_first(sample, whole_lines):
        tried.append((codec, distortion(codec, codec)))
        if tried[-1][1].is_allowed:
            break
    codec, found = tried[-1]
    if not found.is_allowed:  # none is, so take the cheapest that is about as good as the best
        least = min(each.middle for _, each in tried)
        codec, found = next(each for each in tried if each[1].middle <= _ALLOWED + least)
    paying = [n for n, words in _LEAST_WORDS.items() if codec.words >= words or (compact and n > 2)]
    if whole_lines:  # a row's cost is its cache lines
        paying = [4] * (nibble_stride(codec) < codec.stride)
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
