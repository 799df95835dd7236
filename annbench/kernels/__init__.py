"""Numba kernels that the built-in algorithms share. Plugins may use them too."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def kernel_version() -> str:
    """A hash of every kernel's source. Whatever they compile or compute is cached under it."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
