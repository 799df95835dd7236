"""Keeping apart the searches that an algorithm cannot take side by side."""

from collections.abc import Callable
from functools import partial
from typing import Any

from annbench._util.shared_lock import SharedLock
from annbench.plugin.protocol import Algorithm, promises


class Turns:
    """For all the search methods of one algorithm's object."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm = algorithm
        self._lock = SharedLock()
        self._setting: object = None
        """The search that threads may now make side by side."""

    def guarded(self, method: str) -> Callable[..., Any]:
        """That method, in a form that any thread may call."""
        kind = type(self._algorithm)
        search: Callable[..., Any] = getattr(self._algorithm, method)
        if promises(kind, "reentrant", method):
            return search
        return partial(self._by_setting if kind.thread_safe else self._one_by_one, search)

    def _one_by_one(self, search: Callable[..., Any], /, *arguments: Any, **params: Any) -> Any:
        with self._lock.mutex:
            return search(*arguments, **params)

    def _by_setting(self, search: Callable[..., Any], /, *arguments: Any, **params: Any) -> Any:
        """Many libraries keep the effort in the index, so a search that changes it is alone."""
        setting = arguments[1], params  # with k
        lock = self._lock
        lock.share()
        try:
            if setting == self._setting:
                return search(*arguments, **params)
        finally:
            lock.leave()
        with lock.alone():
            self._setting = None
            found = search(*arguments, **params)
            self._setting = setting
            return found
