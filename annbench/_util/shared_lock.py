"""A lock that many may share, or one may hold alone."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

_POLL_SECONDS = 5e-5


class SharedLock:
    """Sharing it takes a tenth of a microsecond, since adding to a list needs no lock.

    It is free in the child of a fork, where the threads that held it no longer exist.
    """

    def __init__(self) -> None:
        self._sharers: list[None] = []
        self.leave = self._sharers.pop
        self.free()
        _ALL.add(self)

    def free(self) -> None:
        self._sharers.clear()
        self._wanted = False
        self.mutex = threading.Lock()
        """Where nobody shares the lock, holding this is a quicker way to hold it alone."""

    def share(self) -> None:
        """Until `leave` is called."""
        self._sharers.append(None)
        if self._wanted:
            self._sharers.pop()
            with self.mutex:
                self._sharers.append(None)

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self.mutex:
            self._wanted = True
            try:
                while self._sharers:
                    time.sleep(_POLL_SECONDS)
                yield
            finally:
                self._wanted = False


_ALL: WeakSet[SharedLock] = WeakSet()


def _free_all() -> None:
    for lock in _ALL:
        lock.free()


os.register_at_fork(after_in_child=_free_all)
