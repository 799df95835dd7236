"""Choosing the codecs of exact search: those whose bounds cost least, on a sample."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.codecs.blocks import centre_costs, pack, padded
from annbench.kernels.codecs.bounds import make_bound
from annbench.kernels.codecs.codec import TAIL, Codec
from annbench.kernels.codecs.encoding import decoded, encode_all
from annbench.kernels.codecs.float32 import Float32
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.codecs.subsample import Subsample, lengths
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.threads import blas_threads
from annbench.plugin.protocol import TrainingSet

_PROBES = 96
_USELESS = 0.05
"""A fine bound that lets this share of the rows through is not worth its memory."""


class ExactCodecs(NamedTuple):
    coarse: Codec
    fine: Codec | None
    """Bytes at full dimension."""
    plain: Codec
    """Floats at full dimension."""


def scanning_cycles(codec: Codec) -> float:
    """Roughly, for one point and one query of a batch."""
    return (codec.words + 2) / 24


def filtering_cycles(dimensions: int) -> float:
    """To fetch a point and test it by the fine bound."""
    return 80 + dimensions / 8


def measuring_cycles(dimensions: int) -> float:
    return 200 + dimensions


def train_for_exact(train: TrainingSet, rotate: bool = True) -> ExactCodecs:
    with blas_threads(1):
        sample = Subsample(train, rotate)
        dimensions, plain = sample.dimensions, sample.plain_codec(Float32)
        options = [(n, kind) for n in sample.axis_counts() for kind in sample.precisions(n)]
        if len(options) == 1 or len(sample.rows) == 1:
            return ExactCodecs(sample.codec(*options[0]), None, plain)
        nearest = _distances(sample, sample.centred(sample.rows)).min(axis=1)
        fine, passing_cycles, fine_cycles = None, measuring_cycles(dimensions), 0.0
        if sample.axes.size and SQ8 in sample.precisions(dimensions):
            codec = sample.plain_codec(SQ8, whole_lines=True)
            if (passing := _passing(sample, codec, nearest)) < _USELESS:
                fine, fine_cycles = codec, passing * passing_cycles
        tried: list[tuple[float, Codec, Codec | None]] = []
        for axes, kind in options:
            codec = sample.codec(axes, kind)
            if all(scanning_cycles(codec) < cycles for cycles, _, _ in tried):
                passing = _passing(sample, codec, nearest)
                if fine and codec.pca.kept:
                    rest = passing * filtering_cycles(dimensions) + fine_cycles
                    tried.append((scanning_cycles(codec) + rest, codec, fine))
                else:
                    tried.append((scanning_cycles(codec) + passing * passing_cycles, codec, None))
    return ExactCodecs(*min(tried, key=lambda entry: entry[0])[1:], plain)


def _passing(sample: Subsample, codec: Codec, nearest: Array) -> float:
    """The share of the points that the bound does not rule out."""
    codes, statistics = encode_all(codec, sample.rows, sample.train.threads)
    bound, (length, rounding, _) = make_bound(codec, statistics), statistics[:_PROBES].T
    others = np.minimum(bound.largest or np.inf, bound.relative * (length + nearest))
    limits = (nearest + rounding + others)[:, None]
    return float(np.mean(_distances(sample, decoded(codec, codes)) < limits))


def _distances(sample: Subsample, rows: Array) -> Array:
    """From the first rows to all others."""
    if sample.train.metric == "manhattan":
        codec, count = sample.plain_codec(Float32)._replace(words=rows.shape[1]), len(rows)
        codes = np.pad(rows.astype(np.float32), ((0, 0), (0, TAIL))).view(np.int32)
        result = centre_costs(codec, pack(codec, codes, padded(np.arange(count))), codes[:_PROBES])
        result = result[:, :count]
    else:
        squares = lengths(rows) ** 2
        result = squares[:_PROBES, None] + squares - 2 * rows[:_PROBES] @ rows.T
        result = np.sqrt(np.maximum(result, 0))
    np.fill_diagonal(result, np.inf)
    return np.asarray(result)
