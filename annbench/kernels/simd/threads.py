"""Spreading work over Python threads. Kernels free the GIL, so the threads run at once."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from annbench._util.threads import each

_SMALLEST_SHARE = 16


def in_slices[Result](
    work: Callable[[slice], Result], count: int, threads: int, most: int = 4096
) -> list[Result]:
    """Call `work` on even slices of `range(count)`, each at most `most` long."""
    if count <= min(most, _SMALLEST_SHARE):
        return [work(slice(0, count))]
    parts = -(-count // (most * threads)) * threads
    size = -(-count // parts)
    return each(work, (slice(at, at + size) for at in range(0, count, size)), threads)


def blas_threads(threads: int) -> AbstractContextManager[Any]:
    """Hold NumPy's linear algebra to `threads`."""
    return _controller().limit(limits=threads, user_api="blas")  # type: ignore[no-any-return]


@cache
def _controller() -> Any:
    return ThreadpoolController()
