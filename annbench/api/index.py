"""An index for the user's own code: any algorithm, behind checks on what it is given."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy import asarray, ndarray
from numpy.typing import ArrayLike, NDArray

from annbench._util.arrays import is_sparse, read_only
from annbench._util.shared_lock import SharedLock
from annbench.api.ids import checked_keys, with_padding
from annbench.api.queries import Intake, surely_valid
from annbench.datasets import metric_named
from annbench.datasets.attribute_cells import attribute_of, filter_of
from annbench.datasets.labels import class_numbers
from annbench.errors import InputError
from annbench.kernels import distances_to
from annbench.plugin.attributes import Attribute
from annbench.plugin.grids import check_query_params
from annbench.plugin.protocol import Algorithm, TrainingSet, implements
from annbench.serving.collection import Collection
from annbench.serving.files import save_collection

_FLOAT32 = np.dtype(np.float32)
_DIRECT_TYPES = (_FLOAT32, np.dtype(np.float64), np.dtype(np.uint8))


class Index:
    """What `annbench.build` returns. It owns a copy of the vectors, and any thread may use it."""

    _shared_k: object
    """With `_shared_params`, the search that callers may now make side by side."""
    _shared_params: Mapping[str, Any]
    _plain_search: Any

    def __init__(self, collection: Collection, intake: Intake, next_row: int | None) -> None:
        """`next_row` is None if the rows have the user's ids."""
        self._collection, self._intake, self._next_row = collection, intake, next_row
        self._lock = SharedLock()
        self._rows_by_key: dict[Any, int] | None = None
        self._refresh()

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        name = self._collection.kind.name
        return f"<annbench.Index {name}: {self._rows:,} x {self._dimensions}, {self.train.metric}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self._collection, self._intake, self._next_row)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """From a pickle of 0.1.0."""
        collection = Collection(type(state["algorithm"]), state["train"], {})
        collection.algorithm, intake = (
            state["algorithm"],
            Intake(state["_columns"], state["_centre"]),
        )
        Index.__init__(self, collection, intake, len(collection))

    @property
    def algorithm(self) -> Algorithm:
        """The plugin's own object."""
        return self._collection.algorithm  # type: ignore[return-value]

    @property
    def train(self) -> TrainingSet:
        return self._collection.train

    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        *,
        filter: Mapping[str, Any] | None = None,
        return_distances: bool = False,
        **query_params: Any,
    ) -> Any:
        """(len(queries), k) ids, nearest first; and their distances, if asked for.

        Without ids of your own, they are row numbers. Where there are too few, -1 follows, or None
        among texts. `filter` is `{attribute: value}` or `{attribute: {">=": value}}`, with one
        value for all queries or one for each.
        """
        # One query can take 5 microseconds, so the usual call does as little as it can here.
        if (
            type(queries) is ndarray
            and queries.ndim == 2
            and queries.dtype in self._direct_types
            and surely_valid(queries, self._dimensions, self._cosine)
        ):
            checked = asarray(queries, _FLOAT32, "C")
            if checked.flags.writeable:
                checked = checked.view()
                checked.setflags(False)  # type: ignore[call-arg]  # by keyword it takes twice as long
        else:
            checked = self.as_queries(queries)
        lock = self._lock
        lock.share()
        try:
            if (
                k == self._shared_k
                and type(k) is int
                and query_params == self._shared_params
                and len(checked)
            ):
                if filter is None and not return_distances:
                    found = self._plain_search(checked, k)
                    return found if self._ids is None else self._ids.take(found)
                if filter is None or self._filters_natively:
                    return self._answer(checked, k, filter, return_distances, query_params)
        finally:
            lock.leave()
        with lock.alone():
            self._prepare(k, query_params)
            answer = self._answer(checked, int(k), filter, return_distances, query_params)
            if self._collection.kind.thread_safe and k <= self._rows:
                self._plain_search = self._collection.searcher(query_params, filtered=False)
                self._shared_k, self._shared_params = k, query_params
            return answer

    def add(
        self,
        vectors: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        ids: ArrayLike | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> NDArray[Any]:
        """Gives the new rows' ids. Without ids of your own, those are the next row numbers."""
        with self._lock.alone():
            train = self.train
            new = replace(train, vectors=self._as_rows(vectors), labels=None, targets=None)
            count = len(new.vectors)
            if (ids is None) != (self._next_row is not None):
                raise InputError("pass ids to add if, and only if, the index was built with ids")
            numbers = np.arange(count) + (self._next_row or 0)
            keys = numbers if ids is None else checked_keys(ids, count, self._collection.keys)
            if ids is not None and (held := set(keys.tolist()) & self._known().keys()):
                raise InputError(f"the index already has the id {min(held)!r}; remove it first")
            columns = checked_attributes(attributes, count, train.attributes or {})
            if train.labels is not None or train.targets is not None:
                new = replace(new, **self._labels_like(labels, count))
            if count:
                with self._updating():
                    rows = self._collection.insert(new, keys, columns)
                if self._rows_by_key is not None:
                    self._rows_by_key.update(zip(keys.tolist(), rows.tolist(), strict=True))
                self._next_row = None if self._next_row is None else self._next_row + count
            return keys

    def remove(self, ids: ArrayLike) -> None:
        """The other rows keep their ids."""
        with self._lock.alone():
            known, keys = self._known(), checked_keys(ids, None, self._keys()).tolist()
            if strange := [key for key in keys if key not in known]:
                raise InputError(f"the index has no id {strange[0]!r}, so nothing was removed")
            if keys:
                with self._updating():
                    self._collection.delete(np.array([known[key] for key in keys]))
                for key in keys:
                    del known[key]

    def save(self, path: str | Path) -> None:
        """Write a folder for `annbench.load_index`. An earlier index there is replaced at once."""
        with self._lock.alone():
            self._settle()
            extra = {
                "columns": self._intake.columns,
                "classes": self._intake.classes,
                "next_row": self._next_row,
            }
            save_collection(Path(path).expanduser(), self._collection, extra, self._intake.centre)

    def describe(self) -> dict[str, Any]:
        """What the build chose by itself, such as its codec."""
        return dict(self.algorithm.describe()) if self._collection.algorithm else {}

    def close(self) -> None:
        """Release what the algorithm holds outside this process, if anything."""
        with self._lock.alone():
            self._collection.close()
            self._collection.stale, self._shared_k = True, _NOTHING

    def as_queries(self, queries: ArrayLike) -> Any:
        """Queries as the algorithm takes them, comparable with `train.vectors`."""
        return self._intake.like(self.train, queries, "queries")

    def _refresh(self) -> None:
        collection, metric = self._collection, metric_named(self.train.metric)
        self._rows, self._dimensions = len(collection), self.train.vectors.shape[1]
        plain = (
            self._intake.centre is None and not metric.needs and not is_sparse(self.train.vectors)
        )
        self._direct_types, self._cosine = _DIRECT_TYPES if plain else (), metric.needs_length
        self._ids = None if collection.keys is None else with_padding(collection.keys)
        self._filters_natively = implements(collection.kind, "search_filtered")
        self._shared_k, self._shared_params, self._plain_search = _NOTHING, {}, None

    def _settle(self) -> None:
        """After a failed update, or `close`, the algorithm is built again."""
        if self._collection.stale and self._rows:
            with self._updating():
                pass

    def _prepare(self, k: Any, params: Mapping[str, Any]) -> None:
        self._settle()
        self._shared_k = _NOTHING
        # One that has ids or updates may come to hold fewer rows than its callers' usual k.
        most = (
            self._rows if self._collection.keys is None and self.train.live is None else 2**31 - 1
        )
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= most:
            raise InputError(
                f"k must be a whole number from 1 to {self._rows:,}, the index's size, not {k!r}"
            )
        check_query_params(self._collection.kind, params, filtered=bool(self.train.attributes))

    def _answer(
        self, queries: Any, k: int, asked: Any, with_distances: bool, params: Mapping[str, Any]
    ) -> Any:
        collection, train, distances, count = self._collection, self.train, None, min(k, self._rows)
        found: Any = np.empty((len(queries), 0), np.int32)
        own = None
        if asked is not None and len(queries):
            own = filter_of(asked, train.attributes or {}, len(queries))
        own = own if own and own.conditions else None
        if count and len(queries):
            if with_distances and not own and implements(collection.kind, "search_with_distances"):
                with suppress(NotImplementedError):
                    found, distances = self.algorithm.search_with_distances(
                        queries, count, **params
                    )
            if distances is None:
                search = collection.searcher(params, own is not None)
                found = search(queries, count, own) if own else search(queries, count)
        if (spare := k - found.shape[1]) > 0:
            found, distances = (
                np.pad(found.astype(np.int64), ((0, 0), (0, spare)), constant_values=-1),
                None,
            )
        if with_distances and distances is None:
            distances = distances_to(train.vectors, queries, found, train.metric, train.threads)
        ids = found if self._ids is None else self._ids.take(found)
        return (ids, distances) if with_distances else ids

    @contextmanager
    def _updating(self) -> Iterator[None]:
        """If the update fails, the rows are those from before it."""
        collection = self._collection
        before = vars(collection).copy()
        try:
            yield
            collection.settle()
        except BaseException:
            touched = implements(collection.kind, "insert") or implements(collection.kind, "delete")
            vars(collection).update(
                before, stale=touched or before.get("stale", False), algorithm=collection.algorithm
            )
            raise
        finally:
            if collection.builds != before["builds"]:
                self._rows_by_key = None
            self._refresh()

    def _keys(self) -> NDArray[Any]:
        keys = self._collection.keys
        return np.arange(len(self.train.vectors)) if keys is None else keys

    def _known(self) -> dict[Any, int]:
        if self._rows_by_key is None:
            live, keys = self.train.live, self._keys()
            rows = np.arange(len(keys)) if live is None else np.flatnonzero(live)
            self._rows_by_key = dict(zip(keys[rows].tolist(), rows.tolist(), strict=True))
        return self._rows_by_key

    def _as_rows(self, vectors: ArrayLike) -> Any:
        rows, dtype = self._intake.like(self.train, vectors, "vectors"), self.train.vectors.dtype
        if rows.dtype == dtype:
            return rows
        with np.errstate(all="ignore"):
            if not ((narrow := rows.astype(dtype)) == rows).all():
                raise InputError(f"the index holds {dtype}, which cannot hold these vectors")
        return narrow

    def _labels_like(self, labels: ArrayLike | None, count: int) -> dict[str, Any]:
        """They matter only to an algorithm that learns from them."""
        name, kind = ("targets", np.float64) if self.train.labels is None else ("labels", np.int32)
        if not self._collection.kind.learns_metric:
            return {name: np.zeros(count, kind)}
        given = np.asarray(labels)
        classes = self._intake.classes
        if given.shape != (count,) or not (given.dtype.kind in "iuf" or classes):
            raise InputError(
                f"{self._collection.kind.name} learns from labels, so add needs one for each row"
            )
        if classes:
            given = class_numbers(given, classes)
        return {name: read_only(given.astype(kind))}


_NOTHING = object()


def checked_attributes(
    given: Any, rows: int, like: Mapping[str, Attribute] | None = None
) -> dict[str, Attribute]:
    """From a dict of columns or a DataFrame. With `like`, it must have just those."""
    if given is not None and not hasattr(given, "items"):
        raise InputError("attributes must be a dict of columns, or a DataFrame")
    cells = {} if given is None else {str(name): each for name, each in given.items()}
    if like is not None and cells.keys() != like.keys():
        raise InputError(
            f"the index has the attributes {sorted(like)}, but these rows have {sorted(cells)}"
        )
    columns = {
        name: attribute_of(name, each, (like or {}).get(name)) for name, each in cells.items()
    }
    for name, column in columns.items():
        if len(column) != rows:
            raise InputError(f"attribute {name!r} has {len(column):,} values for {rows:,} rows")
    return columns
