"""Each attribute's type, which is fixed at the build or else by its first value."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from annbench.datasets.rows import Array
from annbench.errors import InputError
from annbench.index.cells import Cells, cells_of, type_of
from annbench.index.times import Time
from annbench.index.values import (
    Boolean,
    Decimals,
    Float,
    Integer,
    MisfitError,
    Ordered,
    Text,
    Uuid,
    ValueType,
)

_TYPES: dict[str, type[ValueType]] = {
    each.kind: each for each in (Boolean, Decimals, Float, Integer, Ordered, Text, Time, Uuid)
}


class Stored(NamedTuple):
    """The cells of some rows, with their values as their type stores them."""

    values: Array
    counts: list[int] | Array
    """How many of the values each row has."""
    missing: list[bool] | Array | None = None
    """For tags: whether a row's are missing, as against none."""


@dataclass(frozen=True)
class Field:
    name: str
    type: ValueType | None = None
    """None until it has a value."""
    tags: bool = False
    """Each row has a set of values."""

    def taking(self, cells: Cells) -> Field:
        """With whatever these cells settle."""
        if self.type is None:
            return Field(self.name, type_of(self.name, cells), self.tags or cells.are_collections)
        if cells.are_collections and not self.tags:
            raise InputError(f"attribute {self.name!r} has one value for each row, not lists")
        return self

    def stored(self, cells: Cells) -> Stored:
        missing = cells.missing
        if self.tags and missing is None:
            missing = np.equal(cells.counts, 0)
        if self.type is None:
            return Stored(np.empty(0), cells.counts, missing)
        if self.takes_whole(cells):
            values = np.array(cells.values, self.type.dtype)
        else:
            values = np.array(self.converted(cells, self.type.store), self.type.dtype)
        return Stored(values, cells.counts, missing)

    def takes_whole(self, cells: Cells) -> bool:
        """Whether a cast of the whole array stores its values."""
        if self.type is None or not isinstance(cells.values, np.ndarray):
            return False
        if _are_in_utc(cells):
            return isinstance(self.type, Time) and self.type.holds_instants(cells.values)
        return self.type.stores_as_it_is(cells.values)

    def converted(self, cells: Cells, convert: Callable[[Any], Any]) -> list[Any]:
        """Each value in turn. One that does not fit is named."""
        results = []
        for value in _one_by_one(cells):
            try:
                results.append(convert(value))
            except MisfitError as misfit:
                advice = f"; {misfit}" if str(misfit) else ""
                raise InputError(
                    f"attribute {self.name!r} holds {self.type}, "
                    f"which {value!r} does not fit{advice}"
                ) from None
        return results

    def restored(self, stored: Stored) -> list[Any]:
        """For each row: its value, the set of its tags, or None."""
        values = iter(self.type.restored(stored.values) if self.type and len(stored.values) else ())
        if not self.tags:
            return [next(values) if count else None for count in stored.counts]
        sets = [{next(values) for _ in range(count)} for count in stored.counts]
        if stored.missing is None:
            return sets
        return [None if missing else own for own, missing in zip(sets, stored.missing, strict=True)]

    def record(self) -> dict[str, Any]:
        """As plain data."""
        described = None
        if self.type is not None:
            described = asdict(self.type) | {"kind": self.type.kind}
        return {"name": self.name, "type": described, "tags": self.tags}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Field:
        details = dict(record["type"] or {})
        value_type = _TYPES[details.pop("kind")](**details) if details else None
        return cls(record["name"], value_type, record["tags"])


def _are_in_utc(cells: Cells) -> bool:
    return isinstance(cells.declared, Time) and cells.declared.zone is not None


def _one_by_one(cells: Cells) -> list[Any]:
    values = cells.values
    if isinstance(values, list):
        return values
    if _are_in_utc(cells):
        return list(np.datetime_as_string(values, timezone="UTC").tolist())
    # Python's numbers are the quicker, but its times lack nanoseconds.
    return list(values) if values.dtype.kind == "M" else list(values.tolist())


type Schema = Mapping[str, Field]


def stored_columns(
    schema: Schema | None, given: Any, rows: int
) -> tuple[Schema, dict[str, Stored]]:
    """From a dict of columns, a DataFrame or an Arrow table. Without a `schema`, they make one.

    The schema that comes back is the same object, unless these rows settle a type.
    """
    columns = _by_name(given)
    if schema is None:
        schema = {name: Field(name) for name in columns}
    if columns.keys() != schema.keys():
        raise InputError(
            f"the index has the attributes {sorted(schema)}, but these rows have {sorted(columns)}"
        )
    stored = {}
    for name, earlier in schema.items():
        cells = cells_of(name, columns[name])
        if len(cells.counts) != rows:
            raise InputError(
                f"attribute {name!r} has {len(cells.counts):,} values for {rows:,} rows"
            )
        field = earlier.taking(cells)
        if field is not earlier and field != earlier:
            schema = {**schema, name: field}
        stored[name] = field.stored(cells)
    return schema, stored


def _by_name(given: Any) -> dict[str, Any]:
    if given is None:
        return {}
    if hasattr(given, "items"):
        return _without_repeats([(str(name), cells) for name, cells in given.items()])
    if hasattr(given, "__arrow_c_stream__"):
        import pyarrow as pa

        table = pa.table(given)
        return _without_repeats(list(zip(table.column_names, table.columns, strict=True)))
    raise InputError("attributes must be a dict of columns, a DataFrame or an Arrow table")


def _without_repeats(columns: list[tuple[str, Any]]) -> dict[str, Any]:
    by_name = dict(columns)
    if len(by_name) < len(columns):
        [(name, _)] = Counter(name for name, _ in columns).most_common(1)
        raise InputError(f"two attributes are named {name!r}")
    return by_name


def arrow_schema(schema: Schema) -> Any:
    import pyarrow as pa

    fields = []
    for field in schema.values():
        value_type = field.type.arrow() if field.type else pa.null()
        fields.append((field.name, pa.list_(value_type) if field.tags else value_type))
    return pa.schema(fields)
