"""`annbench.load_index`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from annbench.api.build import find_algorithm
from annbench.api.index import Index
from annbench.api.queries import Intake
from annbench.kernels import whole_number
from annbench.serving.files import load_collection


def load_index(
    path: str | Path, *, threads: int | None = None, plugins: str | Path | Iterable[str | Path] = ()
) -> Any:
    """The `Index` that `index.save` wrote. A damaged or foreign path raises `annbench.InputError`.

    A file that 0.1.0 pickled gives its index or estimator, built again; none of its code is run.
    """
    path, threads = (
        Path(path).expanduser(),
        None if threads is None else whole_number("threads", threads),
    )
    if path.is_file():
        from annbench.api.released import from_pickle

        return from_pickle(path, threads)
    collection, record, centre = load_collection(
        path, partial(find_algorithm, plugins=plugins), threads
    )
    columns = record["columns"] and [
        tuple(c) if isinstance(c, list) else c for c in record["columns"]
    ]
    return Index(collection, Intake(columns, centre, record["classes"]), record["next_row"])
