"""results.csv."""

import csv
import io
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from annbench._util.atomic import write_atomically
from annbench.results.records import params_json
from annbench.results.rows import Row

COLUMNS = tuple(each.name for each in fields(Row) if each.metadata.get("column", True))
_FORMULA_STARTS = ("=", "+", "-", "@")


def lines_of(rows: Iterable[Row]) -> list[Row]:
    """With a line for each step between updates."""
    return [line for row in rows for line in row.steps or [row]]


def cells(row: Row) -> dict[str, Any]:
    values = {name: getattr(row, name) for name in COLUMNS}
    return {
        name: params_json(value) if isinstance(value, Mapping) else value
        for name, value in values.items()
    }


def write_csv(path: Path, runs: Mapping[str, Iterable[Row]]) -> None:
    """The rows of each named run. Several runs get a last column, `run`."""
    several = len(runs) > 1
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*COLUMNS, "run"] if several else COLUMNS)
    for name, rows in runs.items():
        last = [name] if several else []
        writer.writerows(map(_inert, [*cells(row).values(), *last]) for row in lines_of(rows))
    write_atomically(path, text.getvalue())


def _inert(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
