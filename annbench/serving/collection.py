"""An algorithm's index with the rows that it holds, between inserts and deletes."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Ids, bytes_of, is_sparse, read_only
from annbench.plugin.attributes import Attribute, Attributes
from annbench.plugin.grids import OVERFETCH
from annbench.plugin.protocol import Algorithm, Params, TrainingSet, implements
from annbench.serving.overfetch import overfetched
from annbench.serving.released import params_of_0_2_0


class Collection:
    """A new row takes the number of a deleted one, so the numbers stay as few as the rows.

    An index that cannot follow an update is `stale` until `settle` builds it again, which numbers
    the rows afresh. Their `keys` stay with them.
    """

    algorithm: Algorithm | None = None
    stale = False

    def __init__(
        self,
        kind: type[Algorithm],
        train: TrainingSet,
        params: Params,
        keys: NDArray[Any] | None = None,
    ) -> None:
        self.kind, self.train, self.params, self.keys = kind, train, params, keys
        self.builds = 0
        self._buffer: NDArray[Any] | None = None
        self._lent: list[Callable[[], object]] = []

    def __len__(self) -> int:
        live = self.train.live
        return len(self.train.vectors) if live is None else int(np.count_nonzero(live))

    def __getstate__(self) -> dict[str, Any]:
        from annbench.kernels.storing import writer  # loads Numba

        return vars(self) | {"_buffer": None, "_lent": [], "writer": writer()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An index that other kernels or another kind of CPU laid out is built again."""
        from annbench.kernels.storing import writer

        pickled_by = state.pop("writer", None)
        vars(self).update(state)
        if pickled_by is None:
            self.params = params_of_0_2_0(self.kind.name, self.params)
        if pickled_by != writer():
            self.algorithm = None
            self.stale = True
            self.settle()

    @property
    def lends_rows(self) -> bool:
        """Whether the index needs the array of rows that it was given."""
        return is_sparse(self.train.vectors) or any(view() is not None for view in self._lent)

    @property
    def own_bytes(self) -> int:
        return bytes_of(self.train.vectors) + (0 if self.keys is None else self.keys.nbytes)

    def build(self) -> None:
        """In two steps, so that an index whose build fails can still be closed."""
        kind: Any = self.kind
        train = self._lending(self.train)
        index = kind.__new__(kind, train, **self.params)
        try:
            index.__init__(train, **self.params)
        except BaseException:
            with suppress(Exception):
                kind.close(index)
            raise
        self.close()
        self.algorithm, self.stale, self.builds = index, False, self.builds + 1

    def close(self) -> None:
        index, self.algorithm = self.algorithm, None
        if index is not None:
            self.kind.close(index)

    def searcher(self, params: Params, filtered: bool) -> Callable[..., Ids]:
        """What to call with the queries and k; and then their filter, if `filtered`."""
        assert self.algorithm is not None
        own = {name: value for name, value in params.items() if name != OVERFETCH}
        if not filtered:
            return partial(self.algorithm.search, **own)
        if implements(self.kind, "search_filtered"):
            return partial(self.algorithm.search_filtered, **own)
        search = partial(self.algorithm.search, **own)
        return partial(overfetched, search, self.train, len(self), params.get(OVERFETCH))

    def insert(
        self, new: TrainingSet, keys: NDArray[Any], attributes: Mapping[str, Attribute]
    ) -> Ids:
        """Gives the new rows' numbers."""
        train, size, count = self.train, len(self.train.vectors), len(new.vectors)
        free = np.arange(0) if train.live is None else np.flatnonzero(~train.live)[:count]
        rows = np.concatenate([free, size + np.arange(count - len(free))])
        order = np.arange(size + count - len(free))
        order[rows] = size + np.arange(count)

        def merged(old: Any, more: Any) -> Any:
            return None if old is None else read_only(np.concatenate([old, more])[order])

        live = merged(
            np.ones(size, bool) if train.live is None else train.live, np.ones(count, bool)
        )
        columns = {
            n: each.followed_by(attributes[n])[order]
            for n, each in (train.attributes or {}).items()
        }
        self.keys = merged(np.arange(size) if self.keys is None else self.keys, keys)
        self.train = replace(
            train,
            vectors=self._with_vectors(new.vectors, rows, order),
            labels=merged(train.labels, new.labels),
            targets=merged(train.targets, new.targets),
            attributes=Attributes(columns, live) if columns else None,
            live=live,
        )
        self._tell("insert", rows)
        return rows

    def delete(self, rows: Ids) -> None:
        train = self.train
        live = np.ones(len(train.vectors), bool) if train.live is None else train.live.copy()
        live[rows] = False
        attributes = train.attributes and Attributes(train.attributes, live)
        self.train = replace(train, attributes=attributes, live=read_only(live))
        self._tell("delete", rows)

    def settle(self) -> None:
        if not self.stale:
            return
        if not len(self):
            self.close()
            return
        if self.train.live is not None:
            rows, self._buffer = np.flatnonzero(self.train.live), None
            self.train, self.keys = (
                rows_of(self.train, rows),
                rows if self.keys is None else self.keys[rows],
            )
        self.build()

    def _tell(self, method: str, rows: Ids) -> None:
        was_stale, self.stale = self.stale, True  # so it stays, should the call fail
        if not was_stale and implements(self.kind, method) and len(self):
            self.stale = getattr(self.algorithm, method)(self._lending(self.train), rows) is False

    def _lending(self, train: TrainingSet) -> TrainingSet:
        """With its attributes indexed, and a view of the rows whose fate can be followed."""
        _ = train.attributes and train.attributes.postings
        if is_sparse(train.vectors):
            return train
        view = np.frombuffer(train.vectors.data, train.vectors.dtype)
        self._lent = [*(each for each in self._lent if each() is not None), ref(view)]
        return replace(train, vectors=view.reshape(train.vectors.shape))

    def _with_vectors(self, new: Any, rows: Ids, order: Ids) -> Any:
        old = self.train.vectors
        if is_sparse(old):
            from annbench._util.sparse import stacked_rows

            return read_only(stacked_rows([old, new])[order])
        if self._buffer is None or len(self._buffer) < len(order):
            room = len(order) + (len(order) > len(old)) * len(old) // 4
            self._buffer = np.empty((room, old.shape[1]), old.dtype)
            self._buffer[: len(old)] = old
        self._buffer[rows] = new
        return read_only(self._buffer[: len(order)])


def rows_of(train: TrainingSet, rows: Ids) -> TrainingSet:
    """A training set of just these."""
    arrays = {name: getattr(train, name) for name in ("vectors", "labels", "targets")}
    taken = {name: read_only(array[rows]) for name, array in arrays.items() if array is not None}
    return replace(
        train, attributes=train.attributes and train.attributes.take(rows), live=None, **taken
    )
