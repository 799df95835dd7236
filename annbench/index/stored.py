"""An index as plain data, which is what a saved folder and a pickle both hold.

The rows and parameters are always there. So an index can be built again where the files of its
algorithm suit another CPU or version, or where it has none.
"""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from annbench._util.arrays import is_sparse, read_only
from annbench.datasets.rows import Array
from annbench.errors import InputError
from annbench.index.columns import attributes_of
from annbench.index.ids import RowIds
from annbench.index.intake import Intake
from annbench.index.rows import Batch, Rows, indexed
from annbench.index.schema import Field, Schema
from annbench.index.segment import Segment
from annbench.index.snapshot import Form, Snapshot
from annbench.index.spec import Spec
from annbench.index.vectors import InFile, InMemory
from annbench.plugin.attributes import Attribute, Postings
from annbench.plugin.protocol import Algorithm, implements

FORMAT_VERSION = 2
_SPARSE_PARTS = ("data", "indices", "indptr")
_COLUMN_PARTS = ("values", "codes", "starts", "missing")
_WAITING = "waiting-"
"""Before the names of the arrays of the tail's rows."""


class StoredIndex(NamedTuple):
    record: dict[str, Any]
    """Plain values."""
    arrays: dict[str, Any]
    """By name. Those of objects hold text. Dense vectors may still be in their file."""


def stored_index(snapshot: Snapshot) -> StoredIndex:
    segment = snapshot.segment
    rows = segment.rows
    spec = segment.spec
    intake, schema, id_kind, is_written = snapshot.form
    arrays = _arrays(rows.vectors.array(), rows.ids.listed(), rows.labels, rows.columns)
    arrays |= {"live": rows.live, "centre": intake.centre, "scale": intake.scale}
    if rows.attributes and rows.count:
        postings = rows.attributes.postings._asdict()
        arrays |= {f"postings-{name}": part for name, part in postings.items()}
    if snapshot.marked:
        arrays["marked"] = snapshot.marked_rows()
    if waiting := snapshot.waiting():
        columns = attributes_of(waiting.columns, schema or {})
        parts = _arrays(waiting.vectors, waiting.ids, waiting.labels, columns)
        arrays |= {_WAITING + name: part for name, part in parts.items()}
    record = {
        "release": version("annbench"),
        "algorithm": spec.algorithm,
        "class": class_name(segment.kind),
        "metric": spec.metric,
        "build_params": dict(spec.build_params),
        "query_params": dict(spec.query_params),
        "seed": spec.seed,
        "threads": spec.threads,
        "task": spec.task,
        "vector_type": intake.vector_type,
        "dimensions": intake.dimensions,
        "columns": intake.columns,
        "classes": list(intake.classes),
        "schema": None if schema is None else [field.record() for field in schema.values()],
        "id_kind": id_kind,
        "added": snapshot.added,
        "is_written": is_written,
    }
    return StoredIndex(record, {name: part for name, part in arrays.items() if part is not None})


def save_algorithm(segment: Segment, folder: Path) -> None:
    if segment.algorithm is not None and implements(segment.kind, "save"):
        segment.algorithm.save(folder, segment.training_set())


def restored(
    kind: type[Algorithm], stored: StoredIndex, own_files: Path | None, threads: int | None = None
) -> Snapshot:
    """Its segment is stale if the algorithm's `own_files` are missing, or do not suit."""
    record, arrays = stored
    spec = Spec(
        record["algorithm"],
        record["metric"],
        record["build_params"],
        record["query_params"],
        record["seed"],
        threads or record["threads"],
        record["task"],
    )
    form = _form(stored)
    rows = _rows(stored, form, "")
    if rows.attributes and "postings-rows" in arrays:
        parts = (arrays[f"postings-{name}"] for name in Postings._fields)
        rows.attributes.postings = Postings(*parts)
    segment = Segment(kind, spec, rows)
    algorithm = None if own_files is None else kind.load(own_files, segment.lending())
    if algorithm is not None:
        segment.adopt(algorithm)
    snapshot = Snapshot.of(form, segment, record["added"])
    waiting: Batch | None = None
    if f"{_WAITING}ids" in arrays:
        in_tail = _rows(stored, form, _WAITING)
        waiting = in_tail.batch(np.arange(in_tail.count))
    if waiting or "marked" in arrays:
        marked = arrays["marked"].tolist() if "marked" in arrays else []
        snapshot = snapshot.written(form, marked, waiting, snapshot.added)
    return snapshot


def pickled(snapshot: Snapshot) -> dict[str, Any]:
    record, arrays = stored_index(snapshot)
    own_files = {}
    # Where no file can be written, the algorithm is built again instead.
    with suppress(OSError), TemporaryDirectory(prefix="annbench-") as folder:
        save_algorithm(snapshot.segment, Path(folder))
        written = (file for file in Path(folder).rglob("*") if file.is_file())
        own_files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in written}
    return {"version": FORMAT_VERSION, "record": record, "arrays": arrays, "files": own_files}


def unpickled(kind: type[Algorithm], state: Mapping[str, Any]) -> Snapshot:
    if state["version"] > FORMAT_VERSION:
        raise InputError(
            f"the index has format version {state['version']}; a newer annbench reads it"
        )
    # Pickling does not keep whether an array may be written to, and kernels are compiled for that.
    arrays = {name: np.asarray(part) for name, part in state["arrays"].items()}
    arrays |= {
        name: np.require(part, None, "W") for name, part in arrays.items() if "postings" in name
    }
    stored = StoredIndex(state["record"], arrays)
    if state["files"]:
        with suppress(OSError), TemporaryDirectory(prefix="annbench-") as folder:
            for name, content in state["files"].items():
                file = Path(folder, name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
            return restored(kind, stored, Path(folder))
    return restored(kind, stored, None)


def class_name(kind: type[Algorithm]) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _arrays(
    vectors: Any, ids: Array | None, labels: Array | None, columns: Mapping[str, Attribute]
) -> dict[str, Any]:
    if ids is not None and len(ids) and ids.dtype == object:
        ids = np.array(list(map(str, ids)), object)  # they may be UUIDs
    arrays = {"ids": ids, "labels": labels}
    if is_sparse(vectors):
        arrays |= {name: getattr(vectors, name) for name in _SPARSE_PARTS}
    else:
        arrays["vectors"] = vectors
    for number, column in enumerate(columns.values()):
        arrays |= {f"{name}-{number}": getattr(column, name) for name in _COLUMN_PARTS}
    return arrays


def _form(stored: StoredIndex) -> Form:
    record, arrays = stored
    columns = record["columns"]
    if columns:  # JSON has made lists of the tuples of a MultiIndex
        columns = [tuple(name) if isinstance(name, list) else name for name in columns]
    intake = Intake(
        record["metric"],
        record["vector_type"],
        record["dimensions"],
        columns,
        arrays.get("centre"),
        arrays.get("scale"),
        record["classes"],
    )
    schema: Schema | None = None
    if record["schema"] is not None:
        schema = {each["name"]: Field.from_record(each) for each in record["schema"]}
    return Form(intake, schema, record["id_kind"], record["is_written"])


def _rows(stored: StoredIndex, form: Form, prefix: str) -> Rows:
    def part(name: str) -> Any:
        return stored.arrays.get(prefix + name)

    vectors = part("vectors")
    if vectors is None:
        from annbench._util.sparse import SparseRows

        shape = len(part("indptr")) - 1, form.intake.dimensions
        vectors = SparseRows(tuple(map(part, _SPARSE_PARTS)), shape=shape)
    store = vectors if isinstance(vectors, InFile) else InMemory(read_only(vectors))
    ids = part("ids")
    if ids is not None and form.id_kind == "UUIDs":
        ids = np.array(list(map(uuid.UUID, ids)), object)
    columns = {}
    for number, field in enumerate((form.schema or {}).values()):
        values, codes, starts, missing = (part(f"{name}-{number}") for name in _COLUMN_PARTS)
        if starts is not None:  # an empty segment may be older than the schema
            columns[field.name] = Attribute(values, codes, starts, field.tags, missing)
    live = part("live")
    labels = part("labels")
    return Rows(store, RowIds.of(ids, len(store), live), labels, indexed(columns, live), live)
