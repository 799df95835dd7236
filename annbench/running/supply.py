"""A fold's rows, handed to an index as a user would hand them."""

import pickle
import sys
from typing import Any, NamedTuple

import numpy as np

from annbench._util.arrays import Ids, read_only, widened
from annbench.datasets.metrics import metric_named
from annbench.datasets.vector_types import vector_type
from annbench.index import Index, Spec
from annbench.index.building import new_index
from annbench.index.fitting import held_type, numbered_classes
from annbench.index.intake import Intake
from annbench.index.vectors import InMemory
from annbench.plugin.protocol import Algorithm
from annbench.running.queries import Queries, RowNumbers
from annbench.running.shared import SharedFold

_ALLOCATION_STEP = 16
"""Python rounds each object up to a multiple of so many bytes."""


class Delivery(NamedTuple):
    """The arguments of `Index.add`."""

    vectors: Any
    labels: Any
    ids: Any
    attributes: dict[str, Any] | None


class Supply:
    def __init__(self, kind: type[Algorithm], spec: Spec, fold: SharedFold, preload: bool) -> None:
        self._kind = kind
        self._spec = spec
        self._fold = fold
        self.vectors = read_only(fold.train.map(preload=preload))
        self._labels = fold.labels.map(preload=preload) if fold.labels else None
        self.row_numbers = RowNumbers(len(self.vectors), fold.ids)
        self.bytes_per_id = _mean_object_bytes(fold.ids)
        """An index shares the fold's own objects, so a meter does not see them."""
        given_type = vector_type(self.vectors, metric_named(spec.metric))
        self._vector_type = held_type(kind, given_type)
        self._classes = numbered_classes(self._labels)

    def ids(self, rows: Ids) -> Any:
        """Without ids of its own, a row goes by its number in the fold."""
        return rows if self._fold.ids is None else self._fold.ids[rows]

    def delivery(self, rows: Ids | None) -> Delivery:
        """Of these rows, or all."""
        chosen = slice(None) if rows is None else rows
        vectors = self.vectors if rows is None else read_only(self.vectors[rows])
        if self._vector_type == "float32":
            vectors = widened(vectors)
        labels = None if self._labels is None else read_only(self._labels[chosen])
        ids = self._fold.ids if rows is None else self.ids(rows)
        attributes = None
        if self._fold.attributes:
            attributes = {name: cells[chosen] for name, cells in self._fold.attributes.items()}
        # Copies of the texts themselves, so that those which the index keeps count as its memory.
        attributes = pickle.loads(pickle.dumps(attributes))
        return Delivery(vectors, labels, ids, attributes)

    def index(self, delivery: Delivery, spec: Spec | None = None) -> Index:
        intake = Intake(
            self._spec.metric, self._vector_type, self.vectors.shape[1], classes=self._classes
        )
        # All jobs map one file of the rows, as the readers of a saved index do.
        store = InMemory(delivery.vectors, borrowed=delivery.vectors is self.vectors)
        return new_index(
            self._kind,
            spec or self._spec,
            intake,
            store,
            delivery.labels,
            delivery.ids,
            delivery.attributes,
            self._fold.schema,
        )

    def as_queries(self, rows: Ids) -> Queries:
        """No more of them than the fold has queries, since they take those queries' filters."""
        rows = rows[: self._fold.test.shape[0]]
        vectors = metric_named(self._spec.metric).as_queries(self.vectors[rows])
        filter = self._fold.filter and self._fold.filter[np.arange(len(rows))]
        return Queries(read_only(vectors), filter)


def _mean_object_bytes(ids: Any) -> float:
    """0 for numbers, which the index copies."""
    if ids is None or ids.dtype != object:
        return 0
    sizes = np.fromiter(map(sys.getsizeof, ids), np.int64, len(ids))
    return float(np.mean(sizes + -sizes % _ALLOCATION_STEP))
