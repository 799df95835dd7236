"""Where compiled kernels, ground truth and downloads are kept between runs.

A cache may be read-only, as in a container. It is then still read, and whatever it lacks is
written to a *spare* one, which lasts as long as this process.
"""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "ANNBENCH_CACHE"
_SPARE_VARIABLE = "_ANNBENCH_SPARE_CACHE"
"""How a process lends its spare cache to its workers."""


def cache_root() -> Path:
    """The cache that the user chose or the system suggests. It may not be writable."""
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("annbench"))


def cache_folder(*parts: str) -> Path:
    """A writable folder in the cache, or else in the spare one."""
    try:
        return _writable(cache_root().joinpath(*parts))
    except OSError:
        return _writable(_spare_root().joinpath(*parts))


def cache_environment() -> dict[str, str]:
    """The variables under which a worker shares this process's caches."""
    environment = {CACHE_VARIABLE: str(cache_root())}
    if not cache_folder("kernels").is_relative_to(cache_root()):
        environment[_SPARE_VARIABLE] = str(_spare_root())
    return environment


def _writable(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


@cache
def _spare_root() -> Path:
    if _SPARE_VARIABLE in os.environ:
        return Path(os.environ[_SPARE_VARIABLE])
    root = tempfile.mkdtemp(prefix="annbench-cache-")
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return Path(root)
