"""Numba kernels that the built-in algorithms share. Plugins may use the names here."""

import hashlib
import re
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


_IMPORT = re.compile(rb"^ *from annbench\.([\w.]+) import", re.MULTILINE)


@cache
def kernel_version() -> str:
    """A hash of the kernels' sources, under which whatever they compile or compute is cached.

    It covers the modules that they import too, since the fields of a record such as `Postings`,
    or the order of `METRICS`, are compiled into the machine code.
    """
    kernels = Path(__file__).parent
    sources = sorted(kernels.rglob("*.py"))
    digest = hashlib.sha256()
    for source in sources:  # which grows, as further imports are found
        text = source.read_bytes()
        digest.update(text)
        for module in _IMPORT.findall(text):
            path = kernels.parent / f"{module.decode().replace('.', '/')}.py"
            if not module.startswith(b"kernels") and path not in sources and path.is_file():
                sources.append(path)
    return digest.hexdigest()[:12]
