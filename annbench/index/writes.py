"""Checking the rows that a user adds."""

from typing import Any

import numpy as np

from annbench._util.arrays import read_only
from annbench.datasets.rows import Array
from annbench.errors import InputError
from annbench.index.ids import IdKind, checked_ids, kind_of
from annbench.index.intake import Intake
from annbench.index.rows import Batch
from annbench.index.schema import stored_columns
from annbench.index.snapshot import Form, Snapshot


def checked_write(
    snapshot: Snapshot, vectors: Any, labels: Any, ids: Any, attributes: Any, may_replace: bool
) -> tuple[Form, Batch]:
    """The rows, and the index's form with whatever they settle."""
    form = snapshot.form
    intake = form.intake if snapshot.added else form.intake.fitted_to(vectors)
    rows = intake.as_rows(vectors)
    count = len(rows)
    id_kind, own_ids = _ids(snapshot, ids, count, may_replace)
    schema, columns = stored_columns(form.schema, attributes, count)
    own_labels = None
    if snapshot.segment.rows.labels is not None:
        intake, own_labels = _labels(snapshot, intake, labels, count)
    if schema is not form.schema or intake is not form.intake or id_kind != form.id_kind:
        form = Form(intake, schema, id_kind)
    return form, Batch(rows, own_ids, own_labels, columns)


def _ids(
    snapshot: Snapshot, ids: Any, count: int, may_replace: bool
) -> tuple[IdKind | None, Array]:
    kind = snapshot.form.id_kind
    if ids is None and kind in (None, "row numbers"):
        return "row numbers", np.arange(snapshot.added, snapshot.added + count)
    if ids is None or (kind == "row numbers" and not may_replace):
        raise InputError("pass ids to add if, and only if, the index was built with ids")
    checked = checked_ids(ids, count, kind)
    if kind == "row numbers":
        strange = checked[(checked < 0) | (checked >= snapshot.added)]
        if len(strange):
            raise InputError(
                f"the index numbers its rows itself, and has had no row {strange[0]}; use add"
            )
    return kind or (kind_of(checked) if count else None), checked


def _labels(snapshot: Snapshot, intake: Intake, labels: Any, count: int) -> tuple[Intake, Array]:
    """They matter only to an algorithm that learns from them."""
    kind = snapshot.segment.kind
    held = snapshot.segment.rows.labels
    assert held is not None
    if not kind.learns_metric:
        return intake, np.zeros(count, held.dtype)
    given = np.asarray(labels)
    are_targets = held.dtype.kind == "f"
    if given.shape != (count,) or (are_targets and given.dtype.kind not in "iuf"):
        raise InputError(f"{kind.name} learns from labels, so add needs one for each row")
    if not are_targets:
        intake, given = intake.numbered(given)
    return intake, read_only(given.astype(held.dtype))
