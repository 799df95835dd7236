"""When the writes that wait in a tail are given to the algorithm, and how."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from annbench._util.shared_lock import SharedLock
from annbench.datasets.rows import Array
from annbench.index.rows import Batch, Rows
from annbench.index.segment import Segment
from annbench.index.snapshot import Snapshot
from annbench.plugin.protocol import Algorithm, Problem, implements, promises

FEWEST_MERGED = 256
_PER_ROOT = 4
"""A merge passes over all rows, and each search over the tail. A tail of so many times the root
of the rows keeps both small. `benchmarks/writes.py` shows what each costs."""
_BULK_SHARE = 0.05
_FEWEST_IN_BULK = 16
"""One write of so many rows, and of that share of the index, is merged at once."""
_MOST_WAITING_SHARE = 0.5
"""Of an algorithm that must be built again to take them."""
_BUILDING_WORK = 3000
"""For each row, a graph's build takes about as long as so many distances in the tail."""
MANY_ROWS = 100_000
"""No algorithm declines these for being too few."""


def usual_tail(rows: int) -> int:
    return max(FEWEST_MERGED, _PER_ROOT * math.isqrt(rows))


def takes_writes(kind: type[Algorithm]) -> bool:
    return implements(kind, "insert") and implements(kind, "delete")


def is_due(snapshot: Snapshot, leaving: int, coming: int) -> bool:
    """Whether to merge, with a write that removes and adds so many rows."""
    segment = snapshot.segment
    kind = segment.kind
    rows = segment.rows.count
    waiting = max(snapshot.tail_rows + coming, snapshot.marked + leaving)
    if coming and kind.learns_metric:  # the tail could not be ranked by its distance
        return True
    if not rows:
        return waiting >= FEWEST_MERGED
    if snapshot.size - leaving + coming == 0:
        return True
    if waiting < _FEWEST_IN_BULK:
        return False
    in_bulk = max(_FEWEST_IN_BULK, _BULK_SHARE * rows)
    if coming >= in_bulk:
        return True
    if waiting < usual_tail(rows) and leaving < in_bulk:
        return False
    if takes_writes(kind):
        return True
    # A build is put off until searches have lost as much time to the tail as it would take.
    return waiting >= max(usual_tail(rows), _MOST_WAITING_SHARE * rows) or (
        snapshot.tail.extra_work >= _BUILDING_WORK * rows
    )


def are_too_few(snapshot: Snapshot, rows: int) -> bool:
    """Whether the algorithm would decline so many rows, though it takes more."""
    if not rows:
        return True
    segment = snapshot.segment
    intake = snapshot.form.intake
    labels = segment.rows.labels
    problem = Problem(
        rows,
        intake.dimensions,
        min(rows, 10),
        intake.metric,
        labelled=labels is not None and labels.dtype.kind != "f",
        vector_type=intake.vector_type,
        filtered=bool(snapshot.form.schema),
        has_targets=labels is not None and labels.dtype.kind == "f",
    )
    if segment.kind.skip_reason(problem) is None:
        return False
    return segment.kind.skip_reason(replace(problem, rows=max(rows, MANY_ROWS))) is None


class _Update(NamedTuple):
    method: str
    numbers: Array
    rows: Rows
    """As they are afterwards."""


class Merge:
    """Makes a snapshot with no waiting writes. Searches go on meanwhile, on the one before.

    An algorithm that changes in place is the exception: searches wait while it takes the batch.
    """

    def __init__(
        self,
        before: Snapshot,
        searches: SharedLock,
        publish: Callable[[Snapshot], None],
    ) -> None:
        self._before = before
        self._searches = searches
        self._publish = publish

    def carry_out(self, written: Snapshot, batch: Batch | None, afresh: bool = False) -> None:
        """`written` is the snapshot before, or one of a later write. The `batch` comes on top."""
        old = written.segment
        leaving = written.marked_rows()
        coming = written.waiting()
        if batch:
            coming = coming.followed_by(batch) if coming else batch
        holes = old.reusable_holes()
        fewer = old.rows.without(leaving) if len(leaving) else old.rows
        rows = fewer
        new_rows = np.arange(0)
        if coming:
            extended = old.rows_to_extend(fewer)
            rows, new_rows = extended.with_batch(coming, written.form.schema or {}, holes)
        both = (_Update("delete", leaving, fewer), _Update("insert", new_rows, rows))
        steps = [step for step in both if len(step.numbers)]
        can_follow = all(implements(old.kind, step.method) for step in steps)
        is_usable = old.algorithm is not None and fewer.count > 0 and not afresh
        if not (can_follow and is_usable and self._followed(written, steps)):
            self._rebuild(written, rows.without_holes())

    def _followed(self, written: Snapshot, steps: list[_Update]) -> bool:
        old = written.segment
        assert old.algorithm is not None
        if not steps:  # every row that came has gone again
            self._publish(Snapshot.of(written.form, old, written.added))
            return True
        if all(promises(old.kind, "copy_on_write", step.method) for step in steps):
            return self._tell(copy.copy(old.algorithm), written, steps)
        with self._searches.alone():
            # Should this fail, or the process fork, nobody may use the half-changed object.
            without_algorithm = Segment(old.kind, old.spec, old.rows, old)
            self._publish(self._before._replace(segment=without_algorithm))
            followed = False
            try:
                followed = self._tell(old.algorithm, written, steps)
            finally:
                if not followed:
                    old.kind.close(old.algorithm)
                    old.algorithm = None
            return followed

    def _tell(self, algorithm: Algorithm, written: Snapshot, steps: list[_Update]) -> bool:
        segment = written.segment
        for method, numbers, rows in steps:
            segment = Segment(segment.kind, segment.spec, rows, segment)
            if not segment.follow(algorithm, method, numbers):
                return False
        segment.adopt(algorithm)
        self._publish(Snapshot.of(written.form, segment, written.added))
        return True

    def _rebuild(self, written: Snapshot, rows: Rows) -> None:
        old = written.segment
        if are_too_few(written, rows.count):
            after = _all_waiting(written, rows)
        else:
            segment = Segment(old.kind, old.spec, rows)
            segment.build()
            after = Snapshot.of(written.form, segment, written.added)
        self._publish(after)
        if old.algorithm is not None and implements(old.kind, "close"):
            with self._searches.alone():  # which waits for those that began before
                old.kind.close(old.algorithm)


def _all_waiting(written: Snapshot, rows: Rows) -> Snapshot:
    """With no algorithm: all rows are in the tail."""
    old = written.segment
    empty = Segment(old.kind, old.spec, rows.only(np.arange(0)))
    snapshot = Snapshot.of(written.form, empty, written.added)
    if not rows.count:
        return snapshot
    return snapshot.written(written.form, [], rows.batch(np.arange(rows.count)), written.added)
