"""The steps that `run` and `tune` share, from Python and from the command line."""

import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from annbench.datasets import Dataset, load_lazily
from annbench.options import Options
from annbench.plugin.registry import IMPORT_SECONDS, Registry, Selection, load_registry
from annbench.reporting import print_summary, write_reports
from annbench.results import Run, RunWriter
from annbench.running.choosing import choose, given_values
from annbench.running.plan import Given
from annbench.running.progress import Progress
from annbench.workloads.filtered import with_filter


def chosen(
    options: Options, seconds: float, progress: Progress
) -> tuple[Registry, Selection, dict[str, Given]]:
    """The plugins, the algorithms that are asked for, and the values given for those."""
    registry = load_registry(options.plugins, min(seconds, IMPORT_SECONDS))
    selection = choose(registry, options.algos, progress)
    known_faults = len(registry.faults)
    if registry.named_sets and registry.readers:
        for fault in registry.faults[known_faults:]:
            progress.note(f"Warning: {fault}")
    return registry, selection, given_values(registry, selection, options.params)


def folds_of(options: Options, registry: Registry, k: int) -> list[Dataset]:
    folds = load_lazily(
        options.dataset, options, registry.named_sets, not options.shards, registry.readers
    )
    for fold in folds:
        fold.require_rows(k, options.shards or 1)
    return [with_filter(fold, options) for fold in folds]


def out_folder(out: str | Path | None, dataset: str) -> Path:
    """The folder that the user chose, or a new one under reports/."""
    if out is not None:
        return Path(out).expanduser()
    readable = re.sub(r"[^\w]+", "-", dataset.partition(":")[0])[:40].strip("-") or "run"
    return Path("reports", f"{readable}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")


@contextmanager
def reported(path: Path, run: Run, again: bool, progress: Progress) -> Iterator[RunWriter]:
    """A run folder that ends with a report, even after Ctrl-C."""
    with RunWriter(path, run, again) as writer:
        try:
            yield writer
        except KeyboardInterrupt:
            progress.note(f"Interrupted. To go on, repeat it with --out {path}")
            write_reports(results := writer.write_results())
            if progress.shown:
                print_summary(results)
            raise
        write_reports(writer.write_results())


def call_text(function: str, keywords: Mapping[str, Any]) -> str:
    """The call, with `...` for each array or class."""

    def is_plain(value: object) -> bool:
        if isinstance(value, dict):
            return all(map(is_plain, value.values()))
        if isinstance(value, list | tuple):
            return len(value) <= 50 and all(map(is_plain, value))
        return isinstance(value, str | int | float | None)

    values = {n: os.fspath(v) if isinstance(v, os.PathLike) else v for n, v in keywords.items()}
    words = (f"{n}={v!r}" if is_plain(v) else f"{n}=..." for n, v in values.items())
    return f"annbench.{function}({', '.join(words)})"
