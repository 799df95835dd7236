"""Finding the class of an algorithm."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from annbench.errors import InputError
from annbench.index.stored import class_name
from annbench.plugin.protocol import Algorithm
from annbench.plugin.registry import Choice, load_registry

type Plugins = str | Path | Iterable[str | Path]


def find_algorithm(name: Choice, plugins: Plugins = ()) -> type[Algorithm]:
    """The class of an algorithm that is ready to run."""
    entry = (load_registry(plugins) if plugins else _registry()).find(name)
    if entry.missing:
        raise InputError(f"cannot build {entry.name}: install {', '.join(entry.missing)} first")
    return entry.algorithm


_registry = cache(load_registry)


def stored_algorithm(name: str, saved_class: str | None, plugins: Plugins) -> type[Algorithm]:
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
