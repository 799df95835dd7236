"""Holding a worker to its threads: by the libraries' variables, and by cores of its own."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from annbench._util.machine import usable_cores

THREAD_VARIABLES = (
    "BLIS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def thread_environment(threads: int) -> dict[str, str]:
    return dict.fromkeys(THREAD_VARIABLES, str(threads))


@contextmanager
def claim_cores(count: int) -> Iterator[list[int] | None]:
    """Up to `count` cores that no other run holds; None on a system without affinity.

    A claim is a name in Linux's abstract socket namespace. Nothing listens there: it is a lock
    that all users share, that needs no writable folder and that ends with its holder.
    """
    if sys.platform != "linux":
        yield None
        return
    cores: list[int] = []
    count = min(count, usable_cores())
    with ExitStack() as claims:
        for core in sorted(os.sched_getaffinity(0), key=_preference):
            if len(cores) < count:
                claim = claims.enter_context(socket.socket(socket.AF_UNIX))
                try:
                    claim.bind(f"\0annbench-core-{core}")
                except OSError:
                    continue
                cores.append(core)
        yield cores


def _preference(core: int) -> tuple[bool, int]:
    """Whole cores before their second hardware threads; core 0, which takes interrupts, last."""
    siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
    first = siblings.read_text().replace("-", ",").split(",")[0] if siblings.exists() else core
    return int(first) != core, -core
