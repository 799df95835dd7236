"""Choosing the coded space from a sample of the data: how many axes, and bytes or floats."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from annbench.algorithm import METRICS, TrainingSet
from annbench.kernels.memory import Array
from annbench.kernels.projection import BYTE_RANGE, make_basis
from annbench.kernels.simd import HAS_BYTE_DOT, LINE
from annbench.kernels.space import FLOAT_RANGE, LOST, ROUNDING, Space, encode_all
from annbench.kernels.threads import blas_threads, in_slices

AXIS_COUNTS = (32, 64, 96, 128, 192, 256, 320)
LOST_WEIGHT = 0.5
"""The share of a point's lost squared length that approximate scans add back to its distances."""

_SAMPLE = 3072  # rows for the principal axes, and as many others to try a space on
_PROBES = 96
_ALLOWED_DISORDER = 0.35
_FEWEST_BYTE_AXES = 12  # below this, floats cost little and neighbours lie within a byte's step
_MOST_BYTE_AXES = 16384  # costs must fit an int32


class Sample:
    """Rows of the training set, on which spaces are made and tried."""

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

    def precisions(self, axes: int) -> tuple[bool, ...]:
        fits = HAS_BYTE_DOT and _FEWEST_BYTE_AXES <= axes <= _MOST_BYTE_AXES
        return (True, False) if fits else (False,)

    def space(
        self,
        axes: int,
        in_bytes: bool,
        multiple: int = 1,
        project: bool = True,
        rough: bool = False,
    ) -> Space:
        """A space of about `axes` axes, whose codes are a `multiple` of words long."""
        step = multiple * (4 if in_bytes else 1)
        axes = self.components or -(-axes // step) * step
        whole = axes >= self.dimensions and (self.rotate or self.axes.shape[1] < self.dimensions)
        if whole or not (project and self.axes.size):
            axes, basis = self.dimensions, np.empty((self.dimensions, 0))
        else:
            basis = self.axes[:, :axes]
            axes = basis.shape[1]
            if self.rotate:
                mixing = np.random.default_rng(self.train.seed).standard_normal((axes, axes))
                basis = basis @ np.linalg.qr(mixing)[0]
        if self.train.metric == "ip":
            extent = self._full_extent()
        else:
            coordinates = self.centred @ basis if basis.size else self.centred
            extent = self.unit * np.quantile(np.abs(coordinates).max(axis=1), 0.998)
        scale = float(BYTE_RANGE / (extent or self.unit))
        words = -(-axes // step) * multiple
        metric = METRICS.index(self.train.metric)
        return Space(metric, self.centre, scale, make_basis(basis, rough), words, in_bytes)

    def _full_extent(self) -> float:
        """By inner product the outliers are the answers, so none may be clipped."""
        vectors = self.train.vectors
        extents = in_slices(lambda s: np.abs(vectors[s] - self.centre).max(), len(vectors), 1)
        return float(max(extents))

    def coded_distances(self, space: Space) -> tuple[Array, Array]:
        """Squared distances from the probes to the rows in `space`, and the rows' facts."""
        codes, facts = encode_all(space, self.rows, self.train.threads)
        values = codes.view(np.uint8 if space.in_bytes else np.float32).astype(np.float64)
        return self._squared_distances(values), facts

    @staticmethod
    def _squared_distances(rows: Array) -> Array:
        squares = _lengths(rows) ** 2
        result = np.maximum(squares[:_PROBES, None] + squares - 2 * rows[:_PROBES] @ rows.T, 0)
        np.fill_diagonal(result, np.inf)
        return np.asarray(result)


def spaces_for_exact(train: TrainingSet, rotate: bool = True) -> tuple[Space, Space | None]:
    """The coarse sieve's space and, if it pays, the fine one's, that together cost least."""
    with blas_threads(train.threads):
        sample = Sample(train, rotate)
        options = [(n, bytes_) for n in sample.axis_counts() for bytes_ in sample.precisions(n)]
        if len(options) == 1:
            return sample.space(*options[0]), None
        # Costs are in cycles for one point.
        sifting, measuring = 80 + sample.dimensions / 8, 200 + sample.dimensions
        fine, fine_passing = None, 1.0
        if sample.axes.size and True in sample.precisions(sample.dimensions):
            fine = sample.space(sample.dimensions, True, LINE, project=False)
            fine_passing = _passing(sample, fine)
        tried: list[tuple[float, Space, Space | None]] = []
        for axes, in_bytes in options:
            scanning = axes / (96 if in_bytes else 24)
            if all(scanning < cycles for cycles, _, _ in tried):
                space = sample.space(axes, in_bytes)
                passing = _passing(sample, space)
                tried.append((scanning + passing * measuring, space, None))
                tried.append((scanning + passing * sifting + fine_passing * measuring, space, fine))
    return min(tried, key=lambda entry: entry[0])[1:]


def _passing(sample: Sample, space: Space) -> float:
    """The share of the points that the bound does not rule out."""
    coded, facts = sample.coded_distances(space)
    nearest = np.sqrt(sample.true.min(axis=1, keepdims=True)) * sample.unit * space.scale
    return float(np.mean(coded < (nearest + 2 * facts[:, ROUNDING].max()) ** 2))


def space_for_ranking(
    train: TrainingSet, axes: int | None, rotate: bool = True, multiple: int = 1
) -> tuple[Space, float]:
    """The smallest space that ranks neighbours nearly as true distances do, and its disorder."""
    with blas_threads(train.threads):
        sample = Sample(train, rotate, axes)
        for count in [axes] if axes else sample.axis_counts():
            space = sample.space(count, False, multiple)
            disorder = _disorder(sample, space)
            if disorder < _ALLOWED_DISORDER:
                break
        if True in sample.precisions(count):
            for rough in (True, False):
                compact = sample.space(count, True, multiple, rough=rough)
                if (in_bytes := _disorder(sample, compact)) < disorder + _ALLOWED_DISORDER / 2:
                    return compact, in_bytes
    return space, disorder


def _disorder(sample: Sample, space: Space) -> float:
    """The error of coded distances among near rows, relative to those rows' spread."""
    near = min(16, len(sample.rows) - 1)
    if near < 2:
        return 0.0
    coded, facts = sample.coded_distances(space)
    coded += LOST_WEIGHT * facts[:, LOST]
    rows = np.argpartition(sample.true, near - 1, axis=1)[:, :near]
    true = np.take_along_axis(sample.true, rows, 1) * (sample.unit * space.scale) ** 2
    errors = (np.take_along_axis(coded, rows, 1) - true).std(axis=1)
    return float(np.minimum(errors / np.maximum(true.std(axis=1), 1e-3), 2).mean())


def _lengths(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def _centre_and_unit(rows: Array) -> tuple[Array, float]:
    """The mean of all but far outliers, and the typical distance from it."""
    lengths = _lengths(rows - np.median(rows[:129], axis=0))
    typical = float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    return rows.mean(axis=0, where=(lengths <= 10 * typical)[:, None]), typical
