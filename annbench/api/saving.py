"""`annbench.load_index`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from annbench.api.algorithms import stored_algorithm
from annbench.index import files
from annbench.index.index import opened
from annbench.index.snapshot import Snapshot
from annbench.index.stored import restored
from annbench.kernels import whole_number
from annbench.migrations.saved_indexes import from_format_1


def load_index(
    path: str | Path, *, threads: int | None = None, plugins: str | Path | Iterable[str | Path] = ()
) -> Any:
    """The `Index` that `index.save` wrote. A damaged or foreign path raises `annbench.InputError`.

    A file that 0.1.0 pickled gives its index or estimator, built again; none of its code is run.
    """
    path = Path(path).expanduser()
    threads = None if threads is None else whole_number("threads", threads)
    if path.is_file():
        from annbench.migrations.unrun_pickles import from_pickle

        return from_pickle(path, threads)

    def restore(saved: files.Saved) -> tuple[Snapshot, str]:
        stored = saved.stored
        if saved.version == 1:
            stored = from_format_1(stored)
        kind = stored_algorithm(stored.record["algorithm"], stored.record["class"], plugins)
        return restored(kind, stored, saved.own_files, threads), saved.generation

    snapshot, generation = files.load(path, restore)
    return opened(snapshot, {str(path.resolve()): generation})
