"""Opening a file that may be gzipped, and telling a text's encoding."""

import gzip
from io import TextIOWrapper
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

JUDGED_BYTES = 2**23


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def open_text(path: Path, encoding: str) -> IO[str]:
    return TextIOWrapper(open_bytes(path), encoding, newline="")


def encoding_of(path: Path) -> str:
    """One of those that Excel writes."""
    with open_bytes(path) as stream:
        start = stream.read(JUDGED_BYTES) + stream.readline()
        start += stream.read(len(start) % 2 * start.startswith(b"\xff\xfe"))  # half a character
    matches = from_bytes(start, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"])
    if not matches:
        raise UnicodeError
    fitting = [name for match in matches for name in match.could_be_from_charset]
    return "utf-8-sig" if "utf_8" in fitting else fitting[0]
