"""Choosing the codec from a sample of the data: how many axes, and bytes or floats."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from annbench.kernels.codecs.codec import Codec
from annbench.kernels.codecs.encoding import FLOAT_RANGE, RESIDUAL, ROUNDING, encode_all
from annbench.kernels.codecs.float32 import Float32
from annbench.kernels.codecs.pca import BYTE_RANGE, make_pca
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.simd.cpu import CPU
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.threads import blas_threads, in_slices
from annbench.kernels.simd.vector import LINE
from annbench.plugin.protocol import METRICS, TrainingSet

AXIS_COUNTS = (32, 64, 96, 128, 192, 256, 320)
RESIDUAL_WEIGHT = 0.5
"""The share of a point's lost squared length that approximate scans add back to its distances."""

HAS_BYTE_DOT = CPU.byte_dot

_SAMPLE = 3072  # rows for the principal axes, and as many others to try a codec on
_PROBES = 96
_ALLOWED_DISTORTION = 0.35
_FEWEST_BYTE_AXES = 12  # below this, floats cost little and neighbours lie within a byte's step
_MOST_BYTE_AXES = 16384  # costs must fit an int32


class Subsample:
    """Rows of the training set, on which codecs are made and tried."""

    def __init__(self, train: TrainingSet, rotate: bool, components: int | None = None) -> None:
        """`rotate` mixes the principal axes so that bytes serve each equally well."""
        self.train, self.rotate, self.components = train, rotate, components
        self.random = np.random.default_rng(train.seed)
        count, self.dimensions = train.vectors.shape
        chosen = self.random.choice(count, min(count, 2 * _SAMPLE), replace=False)
        self.rows = train.vectors[chosen[:_SAMPLE]]
        tried = self._as_searched(self.rows)
        self.centre, self.unit = _centre_and_unit(tried)
        self.centred = self._centred(tried)
        self.axes = np.empty((self.dimensions, 0))
        if count >= 2 * _SAMPLE and self.dimensions > AXIS_COUNTS[0] and train.metric != "ip":
            self.axes = self._principal_axes(train.vectors[chosen[_SAMPLE:]])
        elif components and components < self.dimensions:
            self.axes = self._principal_axes(train.vectors[chosen[-_SAMPLE:]])

    @cached_property
    def true(self) -> Array:
        """Squared distances from the first rows, the probes, to all rows."""
        return self._squared_distances(self.centred)

    def _as_searched(self, rows: Array) -> Array:
        rows = rows.astype(np.float64)
        if self.train.metric == "cosine":
            rows /= np.maximum(_lengths(rows), 1e-300)[:, None]
        return rows

    def _centred(self, rows: Array) -> Array:
        rows -= self.centre
        rows /= self.unit
        return np.clip(rows, -FLOAT_RANGE, FLOAT_RANGE, out=rows)

    def _principal_axes(self, rows: Array) -> Array:
        rows = self._centred(self._as_searched(rows))
        rows /= np.maximum(_lengths(rows) / 4, 1)[:, None]  # so that outliers claim no axes
        rows = rows.astype(np.float32)
        width = max(AXIS_COUNTS[-1], self.components or 0) + 64
        if self.dimensions <= width:
            span = np.eye(self.dimensions)
        else:
            sketch = self.random.standard_normal((self.dimensions, width), np.float32)
            span = np.linalg.qr((rows.T @ (rows @ sketch)).astype(np.float64))[0]
            rows = rows @ span.astype(np.float32)
        return np.asarray(span @ np.linalg.eigh((rows.T @ rows).astype(np.float64))[1][:, ::-1])

    def axis_counts(self) -> Iterator[int]:
        """The sizes worth trying, smallest first."""
        if self.axes.size:
            yield from (count for count in AXIS_COUNTS if count <= 0.85 * self.dimensions)
        yield self.dimensions

    def precisions(self, axes: int) -> tuple[type[Codec], ...]:
        fits = HAS_BYTE_DOT and _FEWEST_BYTE_AXES <= axes <= _MOST_BYTE_AXES
        return (SQ8, Float32) if fits else (Float32,)

    def codec(
        self,
        axes: int,
        kind: type[Codec],
        multiple: int = 1,
        project: bool = True,
        rough: bool = False,
    ) -> Codec:
        """A codec of about `axes` axes, whose codes are a `multiple` of words long."""
        step = multiple * (4 if kind is SQ8 else 1)
        axes = self.components or -(-axes // step) * step
        whole = axes >= self.dimensions and (self.rotate or self.axes.shape[1] < self.dimensions)
        if whole or not (project and self.axes.size):
            axes, pca = self.dimensions, np.empty((self.dimensions, 0))
        else:
            pca = self.axes[:, :axes]
            axes = pca.shape[1]
            if self.rotate:
                mixing = np.random.default_rng(self.train.seed).standard_normal((axes, axes))
                pca = pca @ np.linalg.qr(mixing)[0]
        if self.train.metric == "ip":
            extent = self._full_extent()
        else:
            coordinates = self.centred @ pca if pca.size else self.centred
            extent = self.unit * np.quantile(np.abs(coordinates).max(axis=1), 0.998)
        scale = float(BYTE_RANGE / (extent or self.unit))
        words = -(-axes // step) * multiple
        metric = METRICS.index(self.train.metric)
        return kind(metric, self.centre, scale, make_pca(pca, rough), words)

    def _full_extent(self) -> float:
        """By inner product the outliers are the answers, so none may be clipped."""
        vectors = self.train.vectors
        extents = in_slices(lambda s: np.abs(vectors[s] - self.centre).max(), len(vectors), 1)
        return float(max(extents))

    def coded_distances(self, codec: Codec) -> tuple[Array, Array]:
        """Squared distances from the probes to the rows in `codec`, and the rows' statistics."""
        codes, statistics = encode_all(codec, self.rows, self.train.threads)
        values = codes.view(np.uint8 if isinstance(codec, SQ8) else np.float32).astype(np.float64)
        return self._squared_distances(values), statistics

    @staticmethod
    def _squared_distances(rows: Array) -> Array:
        squares = _lengths(rows) ** 2
        result = np.maximum(squares[:_PROBES, None] + squares - 2 * rows[:_PROBES] @ rows.T, 0)
        np.fill_diagonal(result, np.inf)
        return np.asarray(result)


def train_for_exact(train: TrainingSet, rotate: bool = True) -> tuple[Codec, Codec | None]:
    """The coarse bound's codec and, if it pays, the fine one's, that together cost least."""
    with blas_threads(train.threads):
        sample = Subsample(train, rotate)
        options = [(n, kind) for n in sample.axis_counts() for kind in sample.precisions(n)]
        if len(options) == 1:
            return sample.codec(*options[0]), None
        # Costs are in cycles for one point.
        filtering, measuring = 80 + sample.dimensions / 8, 200 + sample.dimensions
        fine, fine_passing = None, 1.0
        if sample.axes.size and SQ8 in sample.precisions(sample.dimensions):
            fine = sample.codec(sample.dimensions, SQ8, LINE, project=False)
            fine_passing = _passing(sample, fine)
        tried: list[tuple[float, Codec, Codec | None]] = []
        for axes, kind in options:
            scanning = axes / (96 if kind is SQ8 else 24)
            if all(scanning < cycles for cycles, _, _ in tried):
                codec = sample.codec(axes, kind)
                passing = _passing(sample, codec)
                tried.append((scanning + passing * measuring, codec, None))
                tried.append(
                    (scanning + passing * filtering + fine_passing * measuring, codec, fine)
                )
    return min(tried, key=lambda entry: entry[0])[1:]


def _passing(sample: Subsample, codec: Codec) -> float:
    """The share of the points that the bound does not rule out."""
    coded, statistics = sample.coded_distances(codec)
    nearest = np.sqrt(sample.true.min(axis=1, keepdims=True)) * sample.unit * codec.scale
    return float(np.mean(coded < (nearest + 2 * statistics[:, ROUNDING].max()) ** 2))


def train_for_ranking(
    train: TrainingSet, axes: int | None, rotate: bool = True, multiple: int = 1
) -> tuple[Codec, float]:
    """The smallest codec that ranks neighbours nearly as true distances do, and its distortion."""
    with blas_threads(train.threads):
        sample = Subsample(train, rotate, axes)
        for count in [axes] if axes else sample.axis_counts():
            codec = sample.codec(count, Float32, multiple)
            distortion = _distortion(sample, codec)
            if distortion < _ALLOWED_DISTORTION:
                break
        if SQ8 in sample.precisions(count):
            for rough in (True, False):
                compact = sample.codec(count, SQ8, multiple, rough=rough)
                if (coarser := _distortion(sample, compact)) < distortion + _ALLOWED_DISTORTION / 2:
                    return compact, coarser
    return codec, distortion


def _distortion(sample: Subsample, codec: Codec) -> float:
    """The error of coded distances among near rows, relative to those rows' spread."""
    near = min(16, len(sample.rows) - 1)
    if near < 2:
        return 0.0
    coded, statistics = sample.coded_distances(codec)
    coded += RESIDUAL_WEIGHT * statistics[:, RESIDUAL]
    rows = np.argpartition(sample.true, near - 1, axis=1)[:, :near]
    true = np.take_along_axis(sample.true, rows, 1) * (sample.unit * codec.scale) ** 2
    errors = (np.take_along_axis(coded, rows, 1) - true).std(axis=1)
    return float(np.minimum(errors / np.maximum(true.std(axis=1), 1e-3), 2).mean())


def described(codec: Codec) -> dict[str, object]:
    """What was chosen, for the results."""
    kept = int(np.count_nonzero(codec.pca.blocks.any(axis=1)))
    return {
        "codec": type(codec).__name__,
        "axes": kept or len(codec.centre),
        "pca": bool(kept),
        "instruction_set": CPU.name,
    }


def _lengths(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def _centre_and_unit(rows: Array) -> tuple[Array, float]:
    """The mean of all but far outliers, and the typical distance from it."""
    lengths = _lengths(rows - np.median(rows[:129], axis=0))
    typical = float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    return rows.mean(axis=0, where=(lengths <= 10 * typical)[:, None]), typical
