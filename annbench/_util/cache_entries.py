"""Cache entries that carry their own checksum, so that a damaged one is simply made again."""

from contextlib import suppress
from pathlib import Path

import xxhash

from annbench._util.atomic import write_atomically
from annbench._util.cache import cache_folder, cache_root
from annbench.errors import InputError

CHECKSUM_BYTES = 16


def read_entry(folder: str, name: str) -> bytes | None:
    """From the cache, even if that is read-only; or else from the spare one."""
    content = _checked(cache_root() / folder / name)
    if content is None:
        with suppress(OSError):
            content = _checked(cache_folder(folder) / name)
    return content


def write_entry(folder: str, name: str, content: bytes) -> None:
    with suppress(InputError, OSError):  # a full cache costs time, not the run
        write_atomically(cache_folder(folder) / name, xxhash.xxh3_128_digest(content) + content)


def _checked(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[CHECKSUM_BYTES:]
    return content if stored[:CHECKSUM_BYTES] == xxhash.xxh3_128_digest(content) else None
