"""Numba kernels that the built-in algorithms share. Plugins may use the names here."""

import hashlib
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from annbench.kernels.distances import distances_to
    from annbench.kernels.indexes.exact import ExactIndex
    from annbench.kernels.search.effort import whole_number
    from annbench.kernels.simd.compiling import plugin_kernel as kernel
    from annbench.kernels.simd.threads import blas_threads

__all__ = ["ExactIndex", "blas_threads", "distances_to", "kernel", "kernel_version", "whole_number"]

# These load Numba, so they are imported on first use.
_HOMES = {
    "ExactIndex": "indexes.exact:ExactIndex",
    "blas_threads": "simd.threads:blas_threads",
    "distances_to": "distances:distances_to",
    "kernel": "simd.compiling:plugin_kernel",
    "whole_number": "search.effort:whole_number",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return resolve_name(f"{__name__}.{_HOMES[name]}")


@cache
def kernel_version() -> str:
    """A hash of every kernel's source. Whatever they compile or compute is cached under it."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
