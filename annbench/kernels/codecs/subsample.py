"""A sample of the training set, from which codecs are made."""

from collections.abc import Iterator

import numpy as np

from annbench._util.threads import each
from annbench.kernels.codecs.codec import TAIL, Codec
from annbench.kernels.codecs.encoding import FLOAT_RANGE
from annbench.kernels.codecs.float32 import Float32
from annbench.kernels.codecs.pca import Pca, make_pca
from annbench.kernels.codecs.pooling import poolings
from annbench.kernels.codecs.sq8 import SQ8
from annbench.kernels.simd.cpu import CPU
from annbench.kernels.simd.memory import Array
from annbench.kernels.simd.vector import LINE
from annbench.plugin.protocol import METRICS, TrainingSet

AXIS_COUNTS = (32, 64, 96, 128, 192, 256, 320)
HAS_BYTE_DOT = bool(CPU.byte_dot)

_SAMPLE = 3072  # rows for the principal axes, and as many others to try a codec on
ROWS_FOR_AXES = 2 * _SAMPLE
_FEWEST_BYTE_AXES = 12  # below this, floats cost little and neighbours lie within a byte's step
_MOST_BYTE_AXES = 16384  # sums must fit an int32


class Subsample:
    def __init__(self, train: TrainingSet, rotate: bool, components: int | None = None) -> None:
        """`rotate` mixes the principal axes so that bytes serve each equally well."""
        self.train, self.rotate, self.components = train, rotate, components
        self.random = np.random.default_rng(train.seed)
        count, self.dimensions = train.vectors.shape
        chosen = self.random.choice(count, min(count, 2 * _SAMPLE), replace=False)
        self.rows, self._for_axes = train.vectors[chosen[:_SAMPLE]], chosen[-_SAMPLE:]
        self.centre, self.unit = _centre_and_unit(self._as_searched(self.rows))
        if train.metric == "ip":  # the longest rows are the answers, so all must be within range
            extent = max(float(train.vectors.max()), -float(train.vectors.min()))
            self.unit = max(self.unit, 4 * extent / FLOAT_RANGE)
        self.axes = np.empty((self.dimensions, 0))
        worthwhile = count >= ROWS_FOR_AXES and self.dimensions > AXIS_COUNTS[0]
        self._pools: dict[int, Array] = {}
        if train.metric == "manhattan":
            self._pools = poolings(self.centred(self.rows)) if worthwhile else {}
        elif (worthwhile and train.metric != "ip") or 0 < (components or 0) < self.dimensions:
            self.learn_axes()

    def centred(self, rows: Array) -> Array:
        """In float64, and in coded units."""
        rows = self._as_searched(rows)
        rows -= self.centre
        rows /= self.unit
        return np.clip(rows, -FLOAT_RANGE, FLOAT_RANGE, out=rows)

    def learn_axes(self, *also: int) -> None:
        """Find the principal axes of the sample, with these rows `also` in it."""
        rows = self.centred(self.train.vectors[[*self._for_axes, *also]])
        rows /= np.maximum(lengths(rows) / 4, 1)[:, None]  # so that no one row claims an axis
        rows = rows.astype(np.float32)
        width = max(AXIS_COUNTS[-1], self.components or 0) + 64
        if self.dimensions <= width:
            span = np.eye(self.dimensions)
        else:
            sketch = self.random.standard_normal((self.dimensions, width), np.float32)
            sketch = self._product(rows.T, self._product(rows, sketch))
            span = np.linalg.qr(sketch.astype(np.float64))[0]
            rows = self._product(rows, span.astype(np.float32))
        scatter = self._product(rows.T, rows).astype(np.float64)
        self.axes = span @ np.linalg.eigh(scatter)[1][:, ::-1]

    def axis_counts(self) -> Iterator[int]:
        """The sizes worth trying, smallest first."""
        yield from sorted(self._pools)
        if self.axes.size and not self.components:
            yield from (count for count in AXIS_COUNTS if count <= 0.85 * self.dimensions)
        yield self.components or self.dimensions

    def precisions(self, axes: int) -> tuple[type[Codec], ...]:
        fits = HAS_BYTE_DOT and _FEWEST_BYTE_AXES <= axes <= _MOST_BYTE_AXES
        fits = fits and self.train.metric != "manhattan"
        return (SQ8, Float32) if fits else (Float32,)

    def codec(
        self, axes: int, kind: type[Codec], whole_lines: bool = False, rough: bool = False
    ) -> Codec:
        """A codec of about `axes` axes. With `whole_lines`, of as many as fill cache lines."""
        if axes in self._pools:
            return self._codec(kind, axes, whole_lines, make_pca(self._pools[axes]))
        per_word = 4 if kind is SQ8 else 1
        if whole_lines and axes < self.dimensions and not self.components:
            lines = -(-axes // (per_word * LINE))
            lines += lines % 2 * (kind is SQ8)  # so that 4 bits fill lines too
            axes = (lines * LINE - TAIL - 1) * per_word
        whole = axes >= self.dimensions and (self.rotate or self.axes.shape[1] < self.dimensions)
        if whole or not self.axes.size:
            return self.plain_codec(kind, whole_lines)
        pca = self.axes[:, :axes]
        if self.rotate:
            mixing = np.random.default_rng(self.train.seed).standard_normal((pca.shape[1],) * 2)
            pca = pca @ np.linalg.qr(mixing)[0]
        return self._codec(kind, pca.shape[1], whole_lines, make_pca(pca, rough))

    def plain_codec(self, kind: type[Codec], whole_lines: bool = False) -> Codec:
        """One that keeps the given axes."""
        no_axes = make_pca(np.empty((self.dimensions, 0)))
        return self._codec(kind, self.dimensions, whole_lines, no_axes)

    def _codec(self, kind: type[Codec], axes: int, whole_lines: bool, pca: Pca) -> Codec:
        words = -(-axes // 4) if kind is SQ8 else axes
        stride = -(-(words + TAIL) // LINE) * LINE if whole_lines else words + TAIL
        metric = METRICS.index(self.train.metric)
        return kind(metric, self.centre, 1 / self.unit, pca, words, stride)

    def _product(self, left: Array, right: Array) -> Array:
        """In the same parts on any number of threads, so that it rounds the same."""
        parts = np.array_split(left, 4)
        return np.concatenate(each(lambda part: part @ right, parts, self.train.threads))

    def _as_searched(self, rows: Array) -> Array:
        rows = rows.astype(np.float64)
        if self.train.metric == "cosine":
            rows /= np.maximum(lengths(rows), 1e-300)[:, None]
        return rows


def described(codec: Codec) -> dict[str, object]:
    """What was chosen, for the results."""
    return {
        "codec": type(codec).__name__,
        "axes": codec.pca.kept or len(codec.centre),
        "pca": bool(codec.pca.kept),
        "instruction_set": CPU.name,
    }


def lengths(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def _centre_and_unit(rows: Array) -> tuple[Array, float]:
    """The mean of all but far outliers, and the typical distance from it."""
    spread = lengths(rows - np.median(rows[:129], axis=0))
    typical = float(np.median(spread[spread > 0])) if spread.any() else float(abs(rows).max()) or 1
    return rows.mean(axis=0, where=(spread <= 10 * typical)[:, None]), typical
