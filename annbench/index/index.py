"""`annbench.Index`: any algorithm, with ids, attributes and writes."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annbench._util.shared_lock import SharedLock
from annbench.errors import InputError
from annbench.index import files, stored
from annbench.index.filters import PerQuery, bound, parsed
from annbench.index.ids import checked_ids
from annbench.index.merging import usual_tail
from annbench.index.schema import arrow_schema
from annbench.index.searching import Setting, nearest
from annbench.index.segment import Segment
from annbench.index.snapshot import Snapshot
from annbench.index.spec import Spec
from annbench.index.writer import Writer
from annbench.index.writes import checked_write
from annbench.plugin.grids import OVERFETCH, check_query_params
from annbench.plugin.protocol import Algorithm, Params, TrainingSet
from annbench.scoring import answers

_MOST_SETTINGS_KEPT = 1024
_MOST_K = 2**31 - 1


class Found(NamedTuple):
    """What `Index.get` returns, with a row for each id."""

    vectors: Any
    attributes: dict[str, list[Any]]


class Index:
    """What `annbench.build` returns, and what a run measures.

    It owns a copy of the vectors. Any thread may use it: a search sees all of a write or none.
    """

    def __init__(self, snapshot: Snapshot, known: Mapping[str, str] | None = None) -> None:
        """`known` gives, for each folder that it was loaded from or saved to, what was there."""
        self._searches = SharedLock()
        self._writer = Writer(snapshot, self._searches)
        self._known = dict(known or {})
        self._settings: dict[tuple[Any, ...], Setting] = {}

    def __len__(self) -> int:
        return self._writer.snapshot.size

    def __contains__(self, wanted: object) -> bool:
        snapshot = self._writer.snapshot
        try:
            [row] = snapshot.rows_of(checked_ids([wanted], 1, snapshot.form.id_kind))
        except InputError:  # no id of this index could be that
            return False
        return row >= 0

    def __repr__(self) -> str:
        spec = self.spec
        dimensions = self._writer.snapshot.form.intake.dimensions
        return f"<annbench.Index {spec.algorithm}: {len(self):,} x {dimensions}, {spec.metric}>"

    def __reduce__(self) -> tuple[Any, ...]:
        with self._writer.holding() as snapshot:
            return unpickled, (snapshot.segment.kind, stored.pickled(snapshot), self._known)

    @property
    def spec(self) -> Spec:
        """Its algorithm, metric and parameters."""
        return self.segment.spec

    @property
    def schema(self) -> Any:
        """The attributes' types, as a `pyarrow.Schema`. One that has had no value yet is null."""
        return arrow_schema(self._writer.snapshot.form.schema or {})

    @property
    def algorithm(self) -> Algorithm:
        """The plugin's own object, which holds the rows as of the last `merge`."""
        algorithm = self._usable().segment.algorithm
        if algorithm is None:
            raise InputError(f"the index has too few rows for {self.spec.algorithm} so far")
        return algorithm

    @property
    def train(self) -> TrainingSet:
        """The rows of `algorithm`."""
        return self.segment.training_set()

    @property
    def segment(self) -> Segment:
        return self._writer.snapshot.segment

    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        *,
        filter: Any = None,
        return_distances: bool = False,
        **query_params: Any,
    ) -> Any:
        """The ids of each query's k nearest rows, (len(queries), k), nearest first.

        Without ids of your own, they are row numbers. Where there are too few, -1 follows, or None
        among texts. With `return_distances`, the result is `(ids, distances)`.

        `filter` is `{attribute: value}` or `{attribute: {">=": value}}`, with one value for all
        queries or a list with one for each. `query_params` replace those that the index keeps.

        >>> index.search(queries, 5, filter={"tenant": "a", "price": {"<": 50}})
        """
        # One query can take 5 microseconds, so the usual call does as little as it can here.
        writer = self._writer
        checked = writer.snapshot.form.intake.as_queries(queries)
        try:
            setting = self._settings[k, type(k), *query_params.items()]
        except KeyError, TypeError:
            setting = self._setting(k, query_params)
        searches = self._searches
        searches.share()
        try:
            snapshot = writer.snapshot
            segment = snapshot.segment
            is_current = segment.algorithm is not None and not snapshot.writes
            is_plain = filter is None and not return_distances
            if is_current and is_plain and len(checked) and setting.k <= snapshot.size:
                found = segment.search(checked, setting.k, **setting.params)
                ids = segment.rows.ids.padded
                try:
                    return found if ids is None else ids.take(found)
                except IndexError, TypeError:
                    answers.checked_ids(found, len(checked), setting.k, snapshot.tail.first_row)
                    raise
            if not segment.is_stale:
                return _answer(snapshot, checked, setting, filter, return_distances)
        finally:
            searches.leave()
        self._usable()
        return self.search(
            queries, k, filter=filter, return_distances=return_distances, **query_params
        )

    def add(
        self,
        vectors: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        ids: ArrayLike | None = None,
        attributes: Any = None,
    ) -> NDArray[Any]:
        """Add rows, (count, dimensions), whose ids the index does not have. Gives those ids.

        Without ids of your own, they are the next row numbers. `labels` are only for an algorithm
        that learns from them. A call that fails changes nothing.

        >>> index.add(vectors, ids=["doc7"], attributes={"tenant": ["a"]})
        """
        return self._put(vectors, labels, ids, attributes, may_replace=False)

    def upsert(
        self,
        vectors: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        ids: ArrayLike,
        attributes: Any = None,
    ) -> NDArray[Any]:
        """As `add`, but a row that has one of these ids is replaced. No search misses both."""
        if ids is None:
            raise InputError("upsert needs the ids of the rows")
        return self._put(vectors, labels, ids, attributes, may_replace=True)

    def remove(self, ids: ArrayLike | None = None, *, filter: Any = None) -> int:
        """Remove the rows that have these ids, or else all that pass a filter. Gives their number.

        The other rows keep their ids. If one of the ids is unknown, nothing is removed.

        >>> index.remove(filter={"tenant": "gone"})
        """
        if (ids is None) == (filter is None):
            raise InputError("remove takes ids or a filter")
        with self._writer.holding() as snapshot:
            if ids is None:
                leaving = _passing(snapshot, filter)
            else:
                leaving = _rows_with(snapshot, ids, ", so nothing was removed")
            if leaving:
                self._writer.write(snapshot.form, leaving, None, snapshot.added)
            return len(leaving)

    def get(self, ids: ArrayLike) -> Found:
        """The `vectors` and `attributes` of the rows with these ids, in that order.

        The vectors are in the index's type, so float32 unless they were narrower, and bits are
        packed. Each attribute is a list, with a set for a row's tags and None for a missing value.

        >>> vectors, attributes = index.get(["doc7"])
        """
        snapshot = self._writer.snapshot
        rows = _rows_with(snapshot, ids, may_repeat=True)
        return _fetched(snapshot, np.array(rows, np.int64))

    def merge(self) -> None:
        """Give the algorithm all writes that still wait, so that searches are at their quickest.

        An index does this by itself from time to time. It may mean a fresh build.
        """
        with self._writer.holding():
            self._writer.merge()

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder for `annbench.load_index`. An earlier index there is replaced at once.

        If this index came from that folder, and another has been saved there since, the changes of
        that one would be lost. So the save is refused, unless you `overwrite`.
        """
        path = Path(path).expanduser()
        with self._writer.holding() as snapshot:
            # Whoever loads it may only ever search, and should not be left with a long tail.
            waiting = max(snapshot.tail_rows, snapshot.marked)
            if self._writer.merges_cheaply or waiting > usual_tail(snapshot.size):
                self._writer.merge()
            place = str(path.resolve())
            expected = None if overwrite else self._known.get(place)
            self._known[place] = files.save(path, self._writer.snapshot, expected)

    def describe(self) -> dict[str, Any]:
        """What the build chose by itself, such as its codec."""
        self._searches.share()
        try:
            algorithm = self.segment.algorithm
            return {} if algorithm is None else dict(algorithm.describe())
        finally:
            self._searches.leave()

    def close(self) -> None:
        """Release what the algorithm holds outside this process, if anything."""
        self._writer.close()

    def as_queries(self, queries: ArrayLike) -> Any:
        """Queries as the algorithm takes them, comparable with `train.vectors`."""
        return self._writer.snapshot.form.intake.as_queries(queries)

    def _put(
        self, vectors: Any, labels: Any, ids: Any, attributes: Any, may_replace: bool
    ) -> NDArray[Any]:
        with self._writer.holding() as snapshot:
            form, batch = checked_write(snapshot, vectors, labels, ids, attributes, may_replace)
            leaving = []
            if ids is not None:
                rows = snapshot.rows_of(batch.ids)
                leaving = [row for row in rows if row >= 0]
                if leaving and not may_replace:
                    held = batch.ids.item(rows.index(leaving[0]))
                    raise InputError(
                        f"the index already has the id {held!r}; use upsert to replace its row"
                    )
            if len(batch.ids):
                replaces_numbered = ids is not None and form.id_kind == "row numbers"
                added = snapshot.added + (0 if replaces_numbered else len(batch.ids))
                self._writer.write(form, leaving, batch, added)
            return batch.ids

    def _usable(self) -> Snapshot:
        """After a failed update, or `close`, the algorithm is built again."""
        if self._writer.snapshot.segment.is_stale:
            with self._writer.holding() as snapshot:
                if snapshot.segment.is_stale:
                    self._writer.merge()
        return self._writer.snapshot

    def _setting(self, k: Any, given: Params) -> Setting:
        snapshot = self._writer.snapshot
        segment = snapshot.segment
        # One that has ids or writes may come to hold fewer rows than its callers' usual k.
        is_as_built = snapshot.form.id_kind == "row numbers" and not snapshot.form.is_written
        most = snapshot.size if is_as_built else _MOST_K
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= most:
            raise InputError(
                f"k must be a whole number from 1 to {snapshot.size:,}, the index's size, not {k!r}"
            )
        check_query_params(segment.kind, given, filtered=bool(snapshot.form.schema))
        params = {**segment.spec.query_params, **given}
        overfetch = params.pop(OVERFETCH, None)
        setting = Setting(int(k), params, overfetch)
        if len(self._settings) >= _MOST_SETTINGS_KEPT:
            self._settings = {}
        with suppress(TypeError):  # a plugin's parameter may be an array
            self._settings[k, type(k), *given.items()] = setting
        return setting


def unpickled(kind: type[Algorithm], state: Mapping[str, Any], known: Mapping[str, str]) -> Index:
    """Pickles name this function."""
    return opened(stored.unpickled(kind, state), known)


def opened(snapshot: Snapshot, known: Mapping[str, str] | None = None) -> Index:
    """An index whose algorithm is built now, if that could not be restored."""
    index = Index(snapshot, known)
    index._usable()
    return index


def _answer(
    snapshot: Snapshot, queries: Any, setting: Setting, asked: Any, with_distances: bool
) -> Any:
    filter = None
    if asked is not None:
        where = parsed(asked)
        # An index that has never had a row does not know its attributes yet.
        if len(queries) and snapshot.form.schema is not None:
            filter = bound(where, snapshot.form.schema, len(queries), snapshot.has_tag)
    rows, distances = nearest(snapshot, queries, setting, filter, with_distances)
    ids = snapshot.ids_of(rows)
    return (ids, distances) if with_distances else ids


def _rows_with(
    snapshot: Snapshot, ids: Any, consequence: str = "", may_repeat: bool = False
) -> list[int]:
    checked = checked_ids(ids, None, snapshot.form.id_kind, may_repeat)
    rows = snapshot.rows_of(checked)
    if -1 in rows:
        raise InputError(f"the index has no id {checked.item(rows.index(-1))!r}{consequence}")
    return rows


def _passing(snapshot: Snapshot, asked: Any) -> list[int]:
    where = parsed(asked)
    comparisons = list(where.comparisons())
    if not comparisons:
        raise InputError("the filter has no condition, and would remove every row")
    for compare in comparisons:
        if isinstance(compare.value, PerQuery):
            raise InputError(
                f"remove takes one value for {compare.column!r}, or a set of tags; not a list"
            )
    if snapshot.form.schema is None:
        return []
    filter = bound(where, snapshot.form.schema, 1, snapshot.has_tag)
    assert filter is not None
    return snapshot.matching(filter)


def _fetched(snapshot: Snapshot, rows: NDArray[Any]) -> Found:
    schema = snapshot.form.schema or {}
    parts = snapshot.batches(rows)
    if not parts:
        return Found(snapshot.segment.rows.vectors[rows], {name: [] for name in schema})
    places, batch = parts[0]
    for more_places, more in parts[1:]:
        places = np.concatenate([places, more_places])
        batch = batch.followed_by(more)
    order = places.argsort()
    attributes = {}
    for name, field in schema.items():
        cells = field.restored(batch.columns[name])
        attributes[name] = [cells[place] for place in order]
    return Found(snapshot.form.intake.restored(batch.vectors[order]), attributes)
