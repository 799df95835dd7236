"""Inserts and deletes between searches: three patterns, or a big-ann runbook."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from annbench._util.arrays import Ids
from annbench.datasets import Dataset, metric_named
from annbench.datasets.named_arrays import listed
from annbench.errors import InputError, unknown
from annbench.options import UPDATES
from annbench.workloads.schedule import live_rows
from annbench.workloads.steps import Build, Delete, Insert, Search, Step

ROUNDS = 10
"""Each replaces a tenth of the index, which holds half of the rows."""
_CLUSTERS = 32


def update_steps(how: str | Path, data: Dataset, k: int, seed: int) -> list[Step]:
    rows = len(data.train)
    found = _pattern(str(how), data, seed) if how in UPDATES else _runbook(str(how), data)
    numbers = count()
    steps = [replace(s, number=next(numbers)) if isinstance(s, Search) else s for s in found]
    if (least := min((live.sum() for live in live_rows(steps, rows)), default=None)) is None:
        raise InputError(f"{how} has no search")
    if least < k:
        raise InputError(f"--updates {how} leaves {least:,} rows for a search, and k is {k}")
    return steps


def _pattern(name: str, data: Dataset, seed: int) -> Iterator[Step]:
    random, rows = np.random.default_rng(seed), len(data.train)
    if rows < 2 * ROUNDS:
        raise InputError(f"--updates {name} needs {2 * ROUNDS} training rows or more")
    order = np.arange(rows) if name == "sliding" else random.permutation(rows)
    if name == "drift":
        order = order[np.argsort(_clusters(data, random)[order], kind="stable")]
    held, waiting = np.split(order, [rows - rows // 2])
    yield from (Build(0, np.sort(held)), Search(0, 0))
    for batch in np.array_split(waiting, ROUNDS):
        leaving, held = np.split(
            random.permutation(held) if name == "churn" else held, [len(batch)]
        )
        held = np.concatenate([held, batch])
        yield from (Delete(leaving), Insert(batch), Search(0, 0))


def _clusters(data: Dataset, random: np.random.Generator) -> Ids:
    """Each row's nearest of a few random rows, numbered by their distance from the first."""
    from annbench.kernels import ExactIndex  # loads Numba

    metric, size = (
        "euclidean" if data.metric == "ip" else data.metric,
        min(_CLUSTERS, len(data.train)),
    )
    as_queries = metric_named(metric).as_queries
    pivots = data.train[random.choice(len(data.train), size, replace=False)]
    index = ExactIndex(pivots, metric)
    ranks = np.argsort(index.search(as_queries(pivots[:1]), size)[0])
    blocks = (as_queries(data.train[at : at + 2**14]) for at in range(0, len(data.train), 2**14))
    return np.concatenate([ranks[index.search(block, 1)[:, 0]] for block in blocks])


def _runbook(how: str, data: Dataset) -> Iterator[Step]:
    """An id in a runbook is a row's number, until `replace` gives it another row's vector."""
    path, section = _file_and_section(how)
    rows = len(data.train)
    row_of, live, built = np.full(rows, -1), np.zeros(rows, bool), False
    for number, entry in _entries(path, section, data.name):

        def span(prefix: str, entry: Any = entry, number: int = number) -> Ids:
            start, end = (entry.get(f"{prefix}{name}") for name in ("start", "end"))
            if not (type(start) is type(end) is int and 0 <= start <= end <= rows):
                raise InputError(
                    f"{path}, step {number}: {prefix}start and {prefix}end must lie within the "
                    f"{rows:,} training rows, not {start!r} and {end!r}"
                )
            return np.arange(start, end)

        operation = entry.get("operation") if isinstance(entry, Mapping) else None
        if operation not in ("insert", "delete", "replace", "search"):
            raise InputError(f"{path}, step {number}: unknown operation {operation!r}")
        if operation == "search":
            yield Search(0, 0)
            continue
        ids = span("tags_" if operation == "replace" else "")
        if len(leaving := row_of[ids][row_of[ids] >= 0]):
            live[leaving], row_of[ids] = False, -1
            yield Delete(leaving)
        if operation != "delete" and len(coming := span("ids_") if operation == "replace" else ids):
            if len(coming) != len(ids) or live[coming].any():
                raise InputError(f"{path}, step {number}: each id needs a row that no other id has")
            live[coming], row_of[ids] = True, coming
            yield Insert(coming) if built else Build(0, coming)
            built = True


def _file_and_section(how: str) -> tuple[Path, str | None]:
    """From `RUNBOOK.yaml:SECTION`. A file's own name may have a colon too."""
    whole = Path(how).expanduser()
    file, colon, section = how.rpartition(":")
    if colon and not whole.exists():
        return Path(file).expanduser(), section
    return whole, None


def _entries(path: Path, section: str | None, dataset: str) -> list[tuple[int, Any]]:
    import yaml

    try:
        books = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"cannot read the runbook {path}: {cause}") from error
    if (
        not isinstance(books, Mapping)
        or not all(isinstance(b, Mapping) for b in books.values())
        or not books
    ):
        raise InputError(
            f"{path} is no runbook: it needs a data set's name, with numbered steps below"
        )
    sections = {str(name): book for name, book in books.items()}
    if section is None:
        section = next(iter(sections)) if len(sections) == 1 else dataset
        if section not in sections:
            raise InputError(
                f"{path} has steps for {listed(sections)}, and none for {dataset}; "
                f"choose one, as in --updates {path}:{next(iter(sections))}"
            )
    if section not in sections:
        raise InputError(f"{path}: {unknown('section', section, sections)}")
    book = sections[section]
    return sorted(
        ((n, entry) for n, entry in book.items() if type(n) is int), key=lambda pair: pair[0]
    )
