"""A saved index of format 1, as one of today's format."""

from typing import Any

import numpy as np

from annbench.datasets.rows import Array
from annbench.index.ids import IdKind, kind_of
from annbench.index.schema import Field
from annbench.index.stored import StoredIndex
from annbench.index.times import Time
from annbench.index.values import Float, Integer, Text, ValueType
from annbench.plugin.protocol import Params

_DEFAULTS_OF_0_2_0: dict[str, Params] = {"kd-forest": {"trees": 1}}
"""Those that have changed since. A rebuild must give the index that was saved."""


def from_format_1(old: StoredIndex) -> StoredIndex:
    """Format 1 has no schema, no query parameters and no tail."""
    record = old.record
    arrays = dict(old.arrays)
    if "targets" in arrays:
        arrays["labels"] = arrays.pop("targets")
    schema = []
    for number, (name, tags) in enumerate(record["attributes"]):
        value_type = _type_of(arrays[f"values-{number}"])
        if value_type:
            arrays[f"values-{number}"] = arrays[f"values-{number}"].astype(value_type.dtype)
        schema.append(Field(name, value_type, tags).record())
    rows, dimensions = record["shape"]
    if not rows:
        arrays.pop("ids", None)
    new = {
        "class": record.get("class"),
        **{name: record[name] for name in ("algorithm", "metric", "seed", "threads", "columns")},
        "build_params": _DEFAULTS_OF_0_2_0.get(record["algorithm"], {}) | record["build_params"],
        "query_params": {},
        "task": None,
        "vector_type": _vector_type(arrays, record["metric"]),
        "dimensions": dimensions,
        "classes": record["classes"],
        "schema": schema,
        "id_kind": _id_kind(record, old.arrays),
        "added": record["next_row"] or max(rows, 1),
        "is_written": "ids" in arrays or "live" in arrays,
    }
    return StoredIndex(new, arrays)


def _type_of(values: Array) -> ValueType | None:
    """Booleans were kept as whole numbers, and times without their zone, in UTC."""
    if not len(values):
        return None
    if values.dtype.kind == "M":
        return Time("ns" if np.datetime_data(values.dtype)[0] == "ns" else "us")
    if values.dtype.kind == "f":
        return Float("float32" if values.itemsize <= 4 else "float64")
    return Text() if values.dtype == object else Integer()


def _vector_type(arrays: dict[str, Any], metric: str) -> str:
    if "vectors" not in arrays:
        return "sparse"
    return "bits" if metric in ("hamming", "jaccard") else str(arrays["vectors"].dtype.name)


def _id_kind(record: dict[str, Any], arrays: dict[str, Any]) -> IdKind | None:
    if record["next_row"] is not None:
        return "row numbers"
    return kind_of(arrays["ids"]) if len(arrays["ids"]) else None
