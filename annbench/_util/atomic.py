"""Writing a file so that a reader finds the old content or the new, never a part."""

import os
import uuid
from pathlib import Path

from annbench.errors import InputError

LOCK = ".annbench.lock"
PARTIAL = ".annbench-*.partial"
"""What a killed writer may leave behind."""


def write_atomically(path: Path, content: bytes | str) -> None:
    partial = path.with_name(PARTIAL.replace("*", uuid.uuid4().hex))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                # File names that are not UTF-8 reach us as lone surrogates.
                file.write(
                    content.encode(errors="replace") if isinstance(content, str) else content
                )
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
