"""An algorithm's object with the rows that it holds. Writes reach it in batches."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from weakref import ref

import numpy as np

from annbench._util.arrays import is_sparse
from annbench.datasets.rows import Array
from annbench.index.fitting import labels_or_targets
from annbench.index.rows import Rows
from annbench.index.spec import Spec
from annbench.index.turns import Turns
from annbench.index.vectors import InFile, InMemory, in_file
from annbench.plugin.protocol import Algorithm, TrainingSet, implements

LEAST_FILE_BYTES = 2**20
"""Fewer vectors than this are not worth a file."""


class Segment:
    """Once searches can reach it, it does not change. A merge makes another."""

    def __init__(
        self, kind: type[Algorithm], spec: Spec, rows: Rows, earlier: Segment | None = None
    ) -> None:
        """It has no algorithm yet. Its rows are numbered as those of the `earlier` one."""
        self.kind = kind
        self.spec = spec
        self.rows = rows
        self.algorithm: Algorithm | None = None
        self._lent: Sequence[ref[Array]] = []
        """The arrays of vectors that the algorithm was given."""
        self._earlier: Sequence[ref[Segment]] = []
        if earlier:
            self._lent = _alive(earlier._lent)
            self._earlier = [*_alive(earlier._earlier), ref(earlier)]

    @property
    def is_stale(self) -> bool:
        """After a failed update, or `close`, it must be built again."""
        return self.algorithm is None and self.rows.count > 0

    @property
    def lends_vectors(self) -> bool:
        """Whether the algorithm has kept the array that it was given."""
        store = self.rows.vectors
        return bool(_alive(self._lent)) or (
            isinstance(store, InMemory) and is_sparse(store.array())
        )

    @property
    def resident_bytes(self) -> int:
        """How much of the vectors searching keeps in memory."""
        size = self.rows.vectors.nbytes
        if isinstance(self.rows.vectors, InMemory) and not self.rows.vectors.borrowed:
            return size
        return size if self.lends_vectors or size < LEAST_FILE_BYTES else 0

    def training_set(self) -> TrainingSet:
        rows = self.rows
        return TrainingSet(
            rows.vectors.array(),
            metric=self.spec.metric,
            seed=self.spec.seed,
            threads=self.spec.threads,
            attributes=rows.attributes,
            live=rows.live,
            **labels_or_targets(rows.labels),
        )

    def build(self) -> None:
        """In two steps, so that an algorithm whose build fails can still be closed."""
        kind: Any = self.kind
        params = self.spec.build_params
        train = self.lending()
        algorithm = kind.__new__(kind, train, **params)
        try:
            algorithm.__init__(train, **params)
        except BaseException:
            with suppress(Exception):
                kind.close(algorithm)
            raise
        del train
        self.adopt(algorithm)

    def adopt(self, algorithm: Algorithm) -> None:
        """Take an object that holds just these rows."""
        self.algorithm = algorithm
        turns = Turns(algorithm)
        self.search = turns.guarded("search")
        self.search_filtered = self._if_implemented(turns, "search_filtered")
        self.search_with_distances = self._if_implemented(turns, "search_with_distances")
        self._put_vectors_away()
        # No search should have to wait for these.
        _ = self.rows.attributes and self.rows.attributes.postings

    def follow(self, algorithm: Algorithm, method: str, rows: Array) -> bool:
        """Have it insert or delete those rows. False if it asks for a fresh build instead."""
        return getattr(algorithm, method)(self.lending(), rows) is not False

    def lending(self) -> TrainingSet:
        """With a view of the vectors whose fate can be followed."""
        train = self.training_set()
        vectors = train.vectors
        if is_sparse(vectors):
            return train
        # Every view of an array refers to the one that wraps the memory, as a mapping's does.
        wrapper = vectors
        if isinstance(self.rows.vectors, InMemory):
            wrapper = np.frombuffer(vectors.data, vectors.dtype)
        self._lent = [*self._lent, ref(wrapper)]
        return replace(train, vectors=wrapper.reshape(vectors.shape))

    def reusable_holes(self) -> Array:
        """None while a search may still be reading an earlier segment, where they were rows."""
        return np.arange(0) if _alive(self._earlier) else self.rows.holes()

    def rows_to_extend(self, rows: Rows) -> Rows:
        """Vectors that searches read go on in memory, since a file would be mapped anew."""
        if isinstance(rows.vectors, InFile) and self.lends_vectors:
            return replace(rows, vectors=InMemory(rows.vectors.array()))
        return rows

    def _put_vectors_away(self) -> None:
        store = self.rows.vectors
        if isinstance(store, InFile) or store.borrowed or store.nbytes < LEAST_FILE_BYTES:
            return
        if self.lends_vectors:
            return
        try:
            filed = in_file(store)
        except OSError as error:
            warnings.warn(
                f"the index keeps its vectors in memory, since it could not write a temporary "
                f"file ({error.strerror}); set TMPDIR to a folder with room",
                RuntimeWarning,
                stacklevel=2,
            )
            return
        self.rows = replace(self.rows, vectors=filed)

    def _if_implemented(self, turns: Turns, method: str) -> Callable[..., Any] | None:
        return turns.guarded(method) if implements(self.kind, method) else None


def _alive[Target](references: Sequence[ref[Target]]) -> list[ref[Target]]:
    return [each for each in references if each() is not None]
