"""The disk cache of compiled kernels: one checksummed entry for each function and signature.

Numba's own cache sees edits to a kernel's file alone, runs damaged machine code, and must be
writable to be read. This one keeps only Numba's way of turning a compiled function into bytes.
"""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from functools import cache
from numbers import Number
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps

from annbench._util.cache import cache_folder
from annbench._util.cache_entries import read_entry, write_entry
from annbench.kernels import kernel_version
from annbench.kernels.simd.cpu import CPU, TARGET

_FunctionCache: Any = FunctionCache
_settings: Any = numba.config


def keep_on_disk(dispatcher: Any, of_plugin: bool = False) -> None:
    """Let a jitted function load its machine code from the cache, and store it there."""
    kind = _PluginCache if of_plugin else _KernelCache
    # Numba insists on a folder that it can write to, though nothing is written through it.
    others_folder = _settings.CACHE_DIR
    _settings.CACHE_DIR = str(_writable_folder())
    try:
        dispatcher._cache = kind(dispatcher.py_func)
    finally:
        _settings.CACHE_DIR = others_folder


@cache
def _folder() -> str:
    """Within the cache. It is named for all that our kernels' machine code depends on."""
    versions = kernel_version(), numba.__version__, llvmlite.__version__
    return f"kernels/{_digest(versions, TARGET, CPU, _settings.BOUNDSCHECK)}"


@cache
def _writable_folder() -> Path:
    return cache_folder(_folder())


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _source_digest(function: Callable[..., Any]) -> str:
    """Of the file's content, since its place and date change with every installation."""
    return hashlib.sha256(Path(inspect.getfile(function)).read_bytes()).hexdigest()


class _Entries:
    """Stands where Numba has its index file and data files."""

    def __init__(self, function_name: str, source_digest: str) -> None:
        self._function_name = function_name
        self._source_digest = source_digest

    def load(self, key: Any) -> Any:
        content = read_entry(_folder(), self._name(key))
        if content is None:
            return None
        stored_key, compiled = pickle.loads(content)
        # Two types can print alike, and so share a name.
        return compiled if stored_key == key else None

    def save(self, key: Any, compiled: Any) -> None:
        write_entry(_folder(), self._name(key), dumps((key, compiled)))

    def flush(self) -> None:
        """There is no index to empty: a later save replaces an entry."""

    def _name(self, key: Any) -> str:
        return f"{self._function_name}.{_digest(self._source_digest, key)}.nbc"


class _KernelCache(_FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Entries(self._impl.filename_base, _source_digest(function))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Unlike Numba's own, this does not first import all that compiling would need."""
        try:
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # an entry may name a class or a routine that is gone
            return None

    def _save_overload(self, sig: Any, data: Any) -> None:
        if self._enabled and self._impl.check_cachable(data):
            self._cache_file.save(self._index_key(sig, data.codegen), self._impl.reduce(data))


class _PluginCache(_KernelCache):
    """`kernel_version` does not cover a plugin's files, so its key names what it took from them."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        arguments = getattr(sig, "args", sig)
        fields = [name for argument in arguments for name in _field_names(argument)]
        frozen = list(_frozen_into(self._py_func, set()))
        return *super()._index_key(sig, codegen), _digest(fields, frozen)


def _field_names(kind: Any) -> Iterator[str]:
    """Of the named tuples within a Numba type, whose printed form has only the fields' types."""
    if isinstance(kind, numba.types.BaseTuple):
        yield from getattr(kind, "fields", ())
        for member in getattr(kind, "types", ()):
            yield from _field_names(member)


def _frozen_into(function: Any, seen: set[Any]) -> Iterator[object]:
    """The globals that compiling copies into the machine code: constants, records and callees."""
    names = sorted(_names_in(function.__code__))
    values = [function.__globals__.get(name) for name in names]
    modules = [value for value in values if isinstance(value, ModuleType)]
    values += [vars(module).get(name) for module in modules for name in names]
    for value in values:
        if isinstance(value, Dispatcher) and value not in seen:
            seen.add(value)
            yield _source_digest(value.py_func)
            yield from _frozen_into(value.py_func, seen)
        elif isinstance(value, np.ndarray):
            yield value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        elif isinstance(value, Number | str | tuple):
            yield value
        elif isinstance(value, type):
            yield value.__name__, getattr(value, "_fields", ())


def _names_in(code: CodeType) -> set[str]:
    """With those in its comprehensions and inner functions."""
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
