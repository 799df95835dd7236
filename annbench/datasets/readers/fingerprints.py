"""FPS, chemfp's format: on each line a fingerprint in hexadecimal, a tab and an id."""

from itertools import islice
from pathlib import Path

import numpy as np

from annbench.datasets.readers.text import encoding_of, open_text
from annbench.datasets.request import ReadRequest
from annbench.datasets.table import Contents, Table
from annbench.errors import InputError


def read(path: Path, request: ReadRequest) -> Contents:
    """The bytes stay as the file has them. No distance depends on the order of their bits."""
    packed = bytearray()
    ids: list[str] = []
    line_numbers: list[int] = []
    width = 0
    with open_text(path, encoding_of(path)) as stream:
        lines = (pair for pair in enumerate(stream, 1) if pair[1].strip() and pair[1][0] != "#")
        for number, line in islice(lines, request.limit):
            digits, *fields = line.rstrip("\r\n").split("\t")
            try:
                octets = bytes.fromhex(digits)
            except ValueError:
                raise InputError(
                    f"{path}, line {number}: expected pairs of hexadecimal digits and then a tab, "
                    f"found {digits[:40]!r}"
                ) from None
            width = width or len(octets)
            if len(octets) != width:
                raise InputError(
                    f"{path}, line {number}: {8 * len(octets):,} bits where other rows have "
                    f"{8 * width:,}; mend the line"
                )
            packed += octets
            ids += fields[:1]
            line_numbers.append(number)
    if not width:
        raise InputError(f"{path} has no rows of data")
    table = Table(
        str(path),
        np.frombuffer(packed, np.uint8).reshape(-1, width),
        ids=np.array(ids, object) if len(ids) == len(line_numbers) else None,
        place=lambda row: f"line {line_numbers[row]}",
    )
    return Contents(table, metric="jaccard")
