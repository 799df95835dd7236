"""`annbench.load_index`."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from annbench.api.build import find_algorithm
from annbench.api.index import Index
from annbench.api.queries import Intake
from annbench.errors import InputError
from annbench.kernels import whole_number
from annbench.plugin.protocol import Algorithm
from annbench.serving.files import class_name, load_collection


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
        path, partial(_saved_algorithm, plugins=plugins), threads
    )
    columns = record["columns"] and [
        tuple(c) if isinstance(c, list) else c for c in record["columns"]
    ]
    return Index(collection, Intake(columns, centre, record["classes"]), record["next_row"])


def _saved_algorithm(
    name: str, saved_class: str | None, plugins: str | Path | Iterable[str | Path]
) -> type[Algorithm]:
    """The registered algorithm of that name, or else a class that the caller has defined.

    A subclass may have kept the name of a built-in algorithm, which must not stand in for it.
    """
    defined = [
        kind
        for kind in _subclasses(Algorithm)
        if saved_class in (None, class_name(kind)) and getattr(kind, "name", None) == name
    ]
    try:
        registered = find_algorithm(name, plugins)
    except InputError as error:
        if defined:
            return find_algorithm(defined[-1])
        raise InputError(
            f"{error}. For an algorithm of your own, pass plugins= or import its class first"
        ) from None
    if saved_class is None or _is_built_in(saved_class) == _is_built_in(class_name(registered)):
        return registered
    if not defined:
        raise InputError(f"the index is of {saved_class}, not of the built-in {name}; import that")
    return find_algorithm(defined[-1])


def _subclasses(kind: type[Algorithm]) -> Iterator[type[Algorithm]]:
    """At any depth. Of two with one name, as in a notebook, the later comes last."""
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _is_built_in(full_name: str) -> bool:
    return full_name.startswith("annbench_plugins.")
