"""The ids that an index of a data set answers with."""

from collections.abc import Iterator
from contextlib import suppress

from annbench.datasets import Dataset
from annbench.datasets.rows import Array
from annbench.datasets.tables.lookalikes import ID_NAME
from annbench.errors import InputError
from annbench.index.ids import checked_ids


def own_ids(data: Dataset) -> Array | None:
    """Of the training rows, from the first column that is named like an id and is one for each."""
    for of_rows, of_queries in _id_columns(data):
        # Rows that were held out were only borrowed, and will be in the index that is shipped.
        if data.held_out and of_queries is None:
            continue
        ids = of_rows.tolist()
        if data.held_out and of_queries is not None:
            ids += of_queries.tolist()
        if any(isinstance(each, int) and each >= 2**63 for each in ids):  # beyond an index's
            ids = [str(each) if isinstance(each, int) else each for each in ids]
        with suppress(InputError):
            return checked_ids(ids, None)[: len(of_rows)]
    return None


def _id_columns(data: Dataset) -> Iterator[tuple[Array, Array | None]]:
    if data.train_ids is not None:
        yield data.train_ids, data.test_ids
    for name, cells in data.train_attributes.items():
        if ID_NAME.fullmatch(name):
            yield cells, data.test_attributes.get(name)
