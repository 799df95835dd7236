"""A new index of rows that have been checked."""

from typing import Any

from annbench.datasets.rows import Array
from annbench.index.columns import attributes_of
from annbench.index.ids import RowIds, checked_ids, kind_of
from annbench.index.index import Index
from annbench.index.intake import Intake
from annbench.index.rows import Rows, indexed
from annbench.index.schema import Schema, stored_columns
from annbench.index.segment import Segment
from annbench.index.snapshot import Form, Snapshot
from annbench.index.spec import Spec
from annbench.index.vectors import InMemory
from annbench.plugin.protocol import Algorithm


def new_index(
    kind: type[Algorithm],
    spec: Spec,
    intake: Intake,
    vectors: InMemory,
    labels: Array | None = None,
    ids: Any = None,
    attributes: Any = None,
    schema: Schema | None = None,
) -> Index:
    """`ids` and `attributes` are as a user gives them. With no rows, they may be left out."""
    count = len(vectors)
    own_ids = None if ids is None else checked_ids(ids, count)
    id_kind = None
    if count:
        id_kind = "row numbers" if own_ids is None else kind_of(own_ids)
    columns = {}
    if count or attributes is not None:
        schema, stored = stored_columns(schema, attributes, count)
        columns = attributes_of(stored, schema)
    rows = Rows(vectors, RowIds.of(own_ids, count), labels, indexed(columns))
    _ = rows.ids.entries  # the first write should not have to wait for them
    segment = Segment(kind, spec, rows)
    if count:
        segment.build()
    return Index(Snapshot.of(Form(intake, schema, id_kind, is_written=not count), segment, count))
