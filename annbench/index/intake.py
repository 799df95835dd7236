"""Checking a user's queries, or further rows, and bringing them into the form of an index's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import asarray, ndarray, vdot

from annbench._util.arrays import is_sparse, read_only
from annbench.datasets import as_vectors, metric_named
from annbench.datasets.in_memory import as_array
from annbench.datasets.labels import class_numbers
from annbench.datasets.lazy_rows import all_rows
from annbench.datasets.precision import fitted_to_float32
from annbench.datasets.rows import Array
from annbench.datasets.vector_types import as_sparse
from annbench.datasets.vectors import as_table, columns_of, require_same_columns
from annbench.errors import InputError
from annbench.plugin.protocol import NARROW, MetricName, VectorType

_FLOAT32 = np.dtype(np.float32)
_FLOATS = (_FLOAT32, np.dtype(np.float64))
_UINT8 = np.dtype(np.uint8)
# A squared length between these shows at once that a vector is finite, and not zero, as float32.
_LEAST_SQUARE = 1e-30
_MOST_SQUARE = 1e37
_FAR_FROM_ZERO = 1000
"""From here on, float32 has steps of about a ten-thousandth or more."""


@dataclass(eq=False)
class Intake:
    """What was done to the first vectors, and so must be done to all that follow."""

    metric: MetricName
    vector_type: VectorType
    dimensions: int
    """For bits, the bytes that they are packed in."""
    columns: list[Any] | None = None
    """The names of the features, if a DataFrame gave them."""
    centre: Array | None = None
    scale: Array | None = None
    classes: Sequence[str] = ()

    def __post_init__(self) -> None:
        # One query can take 5 microseconds, so whatever each call would ask is worked out here.
        self._row_shape = (self.dimensions,)
        self.are_numbers = self.vector_type not in ("bits", "sparse")
        self._takes_plainly = self.are_numbers and self.centre is None
        self._least_square = _LEAST_SQUARE if metric_named(self.metric).needs_length else -1.0

    def as_queries(self, values: Any, name: str = "queries") -> Any:
        """Read-only, and comparable with the index's vectors. Numbers become float32."""
        if type(values) is not ndarray or values.shape[1:] != self._row_shape:
            return self._thoroughly(values, name)
        if values.dtype is _UINT8 and self.vector_type == "bits":
            return read_only(np.ascontiguousarray(values).view())
        if values.dtype is _UINT8 and self._takes_plainly:
            values = values.astype(_FLOAT32)
        if not self._takes_plainly or values.dtype not in _FLOATS:
            return self._thoroughly(values, name)
        if len(values) == 1:
            surely_valid = self._least_square < float(vdot(values, values)) < _MOST_SQUARE
        else:
            surely_valid = _all_within(values, self._least_square)
        if not surely_valid:
            return self._thoroughly(values, name)
        checked = asarray(values, _FLOAT32, "C").view()
        checked.setflags(False)  # type: ignore[call-arg]  # by keyword it takes twice as long
        return checked

    def as_rows(self, values: Any) -> Any:
        """In the type of the index's vectors."""
        rows = self.as_queries(values, "vectors")
        if self.vector_type not in NARROW:
            return rows
        with np.errstate(all="ignore"):
            narrow = rows.astype(self.vector_type)
        if not (narrow == rows).all():
            raise InputError(f"the index holds {self.vector_type}, which cannot hold these vectors")
        return narrow

    def restored(self, rows: Any) -> Any:
        """The index's vectors as they were given, but for rounding."""
        if self.scale is not None:
            rows = rows * self.scale
        return rows if self.centre is None else rows + self.centre

    def fitted_to(self, values: Any) -> Intake:
        """For the first rows of an index that began empty: centred if float32 needs that."""
        plain = replace(self, centre=None, columns=self.columns or columns_of(values))
        if self.vector_type != "float32" or not len(plain.as_rows(values)):
            return plain
        rows = all_rows(as_table(as_array(values, "vectors"), "vectors"))
        if len(rows) == 1:
            # One row does not show how close its neighbours will be, and centring is harmless.
            row = np.ravel(rows.table.rows[:1])
            is_far = not np.can_cast(row.dtype, _FLOAT32) and abs(row).max() > _FAR_FROM_ZERO
            may_move = metric_named(self.metric).ignores_shift
            return replace(plain, centre=row.astype(np.float64)) if is_far and may_move else plain
        return replace(plain, centre=fitted_to_float32(rows, metric_named(self.metric), []).shift)

    def numbered(self, labels: Array) -> tuple[Intake, Array]:
        """The numbers of these labels' classes, of which some may be new."""
        numbers, classes = class_numbers(labels, self.classes)
        return replace(self, classes=classes), numbers

    def _thoroughly(self, values: Any, name: str) -> Any:
        """Takes any form of array, and names what is wrong with it."""
        require_same_columns(self.columns, values, name)
        array: Any = as_array(values, name)
        are_bits = self.vector_type == "bits"
        # Hamming takes all rows as bits, however they look.
        metric = metric_named("hamming" if are_bits else self.metric)
        if array.ndim == 1 and (len(array) == self.dimensions or metric.needs):
            raise InputError(f"{name} need two axes; for just one, pass it as x.reshape(1, -1)")
        if is_sparse(array) != (self.vector_type == "sparse") and array.ndim == 2 and len(array):
            array = array.toarray() if is_sparse(array) else as_sparse(as_vectors(array, name))
        if are_bits and array.ndim == 2:
            array = _as_bits(array, self.dimensions)
        # A DataFrame goes as it is, so that a message can name its column.
        is_plain_frame = columns_of(values) and not metric.needs and not is_sparse(array)
        # A vector that is centred here may well have been given as zeros.
        under = metric if self.centre is None else None
        checked = as_vectors(values if is_plain_frame else array, name, under)
        if checked.shape[1] != self.dimensions and (len(checked) or not metric.needs):
            unit = "bytes" if are_bits else "dimensions"
            raise InputError(
                f"the {name} have {checked.shape[1]} {unit}, but the index has {self.dimensions}"
            )
        if self.centre is None or not len(checked):
            return checked
        moved = array.reshape(checked.shape) - self.centre
        return as_vectors(moved if self.scale is None else moved / self.scale, name, metric)


def _all_within(values: Array, least_square: float) -> bool:
    if not len(values):
        return False
    with np.errstate(all="ignore"):
        squares = np.vecdot(values, values)
    return bool(least_square < squares.min() and squares.max() < _MOST_SQUARE)


def _as_bits(rows: Array, width: int) -> Array:
    """Zeros and ones may be single bits, or words of packed ones. The index's bytes tell which."""
    if rows.dtype.kind == "u" and rows.shape[1] * rows.itemsize == width:
        return np.ascontiguousarray(rows).view(np.uint8)
    if rows.shape[1] != width:
        return rows.astype(bool) if np.isin(rows, (0, 1)).all() else rows
    if rows.dtype.kind in "if" and np.isin(rows, (-1, 0, 1)).all():
        return rows.astype(np.uint8)
    return rows
