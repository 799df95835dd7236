"""Where compiled kernels, ground truth and downloads are kept between runs."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "ANNBENCH_CACHE"


def cache_root() -> Path:
    """The cache that the user chose or the system suggests. It may not be writable."""
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("annbench"))


def cache_folder(*parts: str) -> Path:
    """A writable folder in the cache, or in a temporary one if the cache is read-only."""
    try:
        return _writable(cache_root().joinpath(*parts))
    except OSError:
        return _writable(_temporary_root().joinpath(*parts))


def _writable(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


@cache
def _temporary_root() -> Path:
    root = tempfile.mkdtemp(prefix="annbench-cache-")
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return Path(root)
