"""Cache entries that carry their own checksum, so that a damaged one is simply made again."""

from contextlib import suppress

import xxhash

from annbench._util.atomic import write_atomically
from annbench._util.cache import cache_folder
from annbench.errors import InputError

CHECKSUM_BYTES = 16


def read_entry(folder: str, name: str) -> bytes | None:
    try:
        stored = (cache_folder(folder) / name).read_bytes()
    except OSError:
        return None
    content = stored[CHECKSUM_BYTES:]
    return content if stored[:CHECKSUM_BYTES] == xxhash.xxh3_128_digest(content) else None


def write_entry(folder: str, name: str, content: bytes) -> None:
    with suppress(InputError, OSError):  # a full cache costs time, not the run
        write_atomically(cache_folder(folder) / name, xxhash.xxh3_128_digest(content) + content)
