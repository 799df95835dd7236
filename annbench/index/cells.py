"""A column as the user gives it, from Python, NumPy, pandas or Arrow, and the type that it has."""

import datetime
import uuid
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from annbench.datasets.cell_values import EXACT_IN_FLOAT64, Category
from annbench.datasets.rows import Array
from annbench.errors import InputError
from annbench.index.times import Time, stored_unit, time_type
from annbench.index.values import (
    FLOATS,
    INTEGERS,
    Boolean,
    Decimals,
    Float,
    Integer,
    Ordered,
    Text,
    Uuid,
    ValueType,
)

_COLLECTIONS = (list, tuple, Set, np.ndarray)
_NEVER_MISSING = {str, int, bool}
_MISSING_TYPES = ("NoneType", "NAType", "MaskedConstant")


class Cells(NamedTuple):
    """One value, none, or a collection of them, for each row or query."""

    values: list[Any] | Array
    """Those that are not missing, cell by cell. An array of them holds numbers or times."""
    counts: list[int] | Array
    """How many of them each cell has."""
    missing: list[bool] | Array | None = None
    """For collections: whether each is missing as a whole, as against empty."""
    incomplete: list[bool] | Array | None = None
    """For collections: whether each is missing, or has a missing member."""
    declared: ValueType | None = None
    """What the container says of its values. Times with a zone are then in UTC."""

    @property
    def are_collections(self) -> bool:
        return self.missing is not None


def cells_of(name: str, given: Any) -> Cells:
    if type(given) is list:
        return _of_objects(given)
    if not hasattr(given, "__len__") or isinstance(given, str | bytes | Mapping | Set):
        raise InputError(f"attribute {name!r} needs a value, or a list of tags, for each row")
    dtype = getattr(given, "dtype", None)
    if np.ma.isMaskedArray(given):
        return _of_array(given.data, ~np.ma.getmaskarray(given))
    if hasattr(dtype, "categories"):
        return _of_categorical(getattr(given, "array", given))
    # NumPy would make floats of these libraries' whole numbers, at the first gap.
    has_own_types = hasattr(given, "isna") or hasattr(given, "null_count")
    if has_own_types and not isinstance(dtype, np.dtype):
        return _of_arrow(_as_arrow(given))
    if hasattr(given, "__array__"):
        return _of_array(np.asarray(given))
    return _of_objects(list(given))


def type_of(name: str, cells: Cells) -> ValueType | None:
    """None while nothing tells."""
    values = cells.values
    if cells.declared or not len(values):
        return cells.declared
    if isinstance(values, np.ndarray):
        return _type_of_dtype(values.dtype)
    kinds = set(map(type, values))

    def all_are(*wanted: Any) -> bool:
        return all(issubclass(kind, wanted) for kind in kinds)

    if all_are(Category):
        return Ordered(values[0].order)
    if all_are(str):
        return Text()
    if all_are(uuid.UUID):
        return Uuid()
    if all_are(datetime.date, np.datetime64):
        return time_type(values)
    if all_are(bool, np.bool_):
        return Boolean()
    if all_are(INTEGERS):
        return Integer()
    if all_are(INTEGERS, Decimal):
        return Decimals()
    if all_are(np.float32, np.float16):
        return Float("float32")
    if all_are(INTEGERS, FLOATS):
        integers = (int(value) for value in values if isinstance(value, INTEGERS))
        return Integer() if any(abs(each) >= EXACT_IN_FLOAT64 for each in integers) else Float()
    names = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise InputError(
        f"attribute {name!r} must be all text, all times, all numbers or all UUIDs, "
        f"not {names}; use str() on others"
    )


def _type_of_dtype(dtype: np.dtype[Any]) -> ValueType:
    if dtype.kind == "M":
        return Time(stored_unit(np.datetime_data(dtype)[0]))
    if dtype.kind == "f":
        return Float("float32" if dtype.itemsize <= 4 else "float64")
    return Boolean() if dtype.kind == "b" else Integer()


def _of_objects(cells: list[Any]) -> Cells:
    kinds = set(map(type, cells))
    if kinds <= _NEVER_MISSING:
        return Cells(cells, [1] * len(cells))
    if not any(issubclass(kind, _COLLECTIONS) for kind in kinds):
        counts = [int(not _is_missing(cell)) for cell in cells]
        return Cells([cell for cell, count in zip(cells, counts, strict=True) if count], counts)
    values = []
    counts = []
    missing = []
    incomplete = []
    for cell in cells:
        is_collection = isinstance(cell, _COLLECTIONS) and getattr(cell, "ndim", 1) > 0
        members = cell if is_collection else [cell]
        present = [member for member in members if not _is_missing(member)]
        values += present
        counts.append(len(present))
        missing.append(not is_collection and not present)
        incomplete.append(len(present) < len(members))
    return Cells(values, counts, missing, incomplete)


def _is_missing(value: Any) -> bool:
    if type(value).__name__ in _MISSING_TYPES:
        return True
    if isinstance(value, Decimal):
        return value.is_nan()
    # NaN and NaT differ from themselves.
    return isinstance(value, (FLOATS, datetime.date, np.datetime64)) and bool(value != value)


def _of_array(array: Array, present: Array | None = None) -> Cells:
    """A matrix has a collection in each row."""
    if array.dtype.kind == "S":
        array = np.strings.decode(array, errors="backslashreplace")
    if array.dtype.kind == "m":  # `tolist` would make whole numbers of nanoseconds
        array = array.astype("timedelta64[us]")
    if array.dtype.kind not in "biufM":
        if present is not None:
            array = np.ma.array(array, mask=~present)
        return _of_objects(array.tolist())
    present = (array == array) if present is None else present & (array == array)
    # pandas makes floats of an empty column, and of one that is all gaps.
    declared = None if array.dtype == np.float64 else _type_of_dtype(array.dtype)
    if array.ndim == 1:
        return Cells(array[present], present.astype(np.int64), declared=declared)
    members = tuple(range(1, array.ndim))
    incomplete = ~present.all(axis=members)
    return Cells(
        array[present], present.sum(axis=members), np.zeros(len(array), bool), incomplete, declared
    )


def _of_categorical(categorical: Any) -> Cells:
    codes = np.asarray(categorical.codes)
    counts = (codes >= 0).astype(np.int64)
    if categorical.ordered:
        categories = list(categorical.categories)
        values = [categories[code] for code in codes[codes >= 0].tolist()]
        return Cells(values, counts, declared=_ordered(categories))
    # As a column of its own, which keeps such a type as float32 or a zone.
    present = cells_of("", categorical.categories.take(codes[codes >= 0]))
    return present._replace(counts=counts)


def _ordered(categories: list[Any]) -> Ordered | None:
    """An empty table has no categories yet, so the first rows give them."""
    return Ordered(categories) if categories else None


def _as_arrow(given: Any) -> Any:
    import pyarrow as pa

    if hasattr(given, "to_arrow"):  # Polars
        given = given.to_arrow()
    column = given if isinstance(given, pa.Array | pa.ChunkedArray) else pa.array(given)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _of_arrow(column: Any) -> Cells:
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = column.type
    if pa.types.is_dictionary(kind):
        cells = _of_arrow(column.dictionary_decode())
        if kind.ordered:
            cells = cells._replace(declared=_ordered(column.dictionary.to_pylist()))
        return cells
    if pa.types.is_nested(kind) and hasattr(kind, "value_type"):
        members = _of_arrow(column.flatten())
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        owners = np.arange(len(column)).repeat(lengths)
        counts = np.bincount(owners, members.counts, len(column)).astype(np.int64)
        missing = column.is_null().to_numpy(zero_copy_only=False)
        if members.are_collections:
            return _of_objects(column.to_pylist())  # lists of lists, which no type takes
        return Cells(
            members.values, counts, missing, missing | (counts < lengths), members.declared
        )
    absent = column.is_null(nan_is_null=True)
    counts = (~absent.to_numpy(zero_copy_only=False)).astype(np.int64)
    present = column.filter(pc.invert(absent)) if counts.sum() < len(counts) else column
    is_time = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    if is_time or is_number:
        values = present.to_numpy(zero_copy_only=False)
        declared = _type_of_dtype(values.dtype)
        if isinstance(declared, Time):
            declared = Time(declared.unit, getattr(kind, "tz", None))
        return Cells(values, counts, declared=declared)
    return Cells(present.to_pylist(), counts, declared=_type_of_objects(kind))


def _type_of_objects(kind: Any) -> ValueType | None:
    import pyarrow as pa

    if pa.types.is_decimal(kind):
        return Decimals()
    if kind == pa.uuid():
        return Uuid()
    return Text() if kind in (pa.string(), pa.large_string(), pa.string_view()) else None
