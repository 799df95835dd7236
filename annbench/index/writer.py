"""The one writer at a time of an index, and the snapshot that searches read."""

from types import TracebackType

from annbench._util.shared_lock import SharedLock
from annbench.index.merging import Merge, are_too_few, is_due, takes_writes
from annbench.index.rows import Batch
from annbench.index.segment import Segment
from annbench.index.snapshot import Form, Snapshot


class Writer:
    """A write takes effect in one step, when `snapshot` is replaced."""

    def __init__(self, snapshot: Snapshot, searches: SharedLock) -> None:
        self.snapshot = snapshot
        self._searches = searches
        self._turn = SharedLock()
        self._unfinished = False
        """A write raised, or was under way in another thread as this process was forked."""

    def holding(self) -> Writer:
        """`with writer.holding() as snapshot:` keeps other writers out."""
        return self

    def __enter__(self) -> Snapshot:
        self._turn.mutex.acquire()
        snapshot = self.snapshot
        if self._unfinished:
            snapshot.tail.forget_after(snapshot.tail_rows, snapshot.writes)
            self._unfinished = False
        return snapshot

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._turn.mutex.release()

    @property
    def merges_cheaply(self) -> bool:
        return takes_writes(self.snapshot.segment.kind)

    def write(self, form: Form, leaving: list[int], batch: Batch | None, added: int) -> None:
        before = self.snapshot
        coming = len(batch.ids) if batch else 0
        if not form.is_written:
            form = form._replace(is_written=True)
        # An algorithm may have laid a column out for another type while it had no values.
        is_retyped = form.schema is not before.form.schema and before.segment.rows.count > 0
        must_merge = is_retyped or is_due(before, len(leaving), coming)
        if must_merge and not before.segment.rows.count:
            size = before.size - len(leaving) + coming
            must_merge = not are_too_few(before, max(size, 1))
        self._unfinished = True
        if must_merge:
            self._merging().carry_out(before.written(form, leaving, None, added), batch, is_retyped)
        else:
            self.snapshot = before.written(form, leaving, batch, added)
        self._unfinished = False

    def merge(self) -> None:
        snapshot = self.snapshot
        if snapshot.writes or snapshot.segment.is_stale:
            self._merging().carry_out(snapshot, None)

    def close(self) -> None:
        with self.holding() as snapshot, self._searches.alone():
            old = snapshot.segment
            self.snapshot = snapshot._replace(segment=Segment(old.kind, old.spec, old.rows, old))
            if old.algorithm is not None:
                old.kind.close(old.algorithm)

    def _merging(self) -> Merge:
        return Merge(self.snapshot, self._searches, self._publish)

    def _publish(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
