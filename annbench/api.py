"""`annbench.run`, and the steps that it shares with the command line."""

from __future__ import annotations

import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annbench import grids
from annbench.data_options import DataOptions
from annbench.datasets import Source, load, load_lazily
from annbench.errors import InputError
from annbench.loader import source_and_options
from annbench.named_set import NamedSet
from annbench.registry import IMPORT_SECONDS, Choice, Registry, Selection, load_registry
from annbench.reporting import write_reports
from annbench.results import Results, RunWriter, describe_run
from annbench.running.bench import BaseBench, Bench
from annbench.running.choosing import choose, given_values
from annbench.running.options import TIMEOUT_SECONDS, Conditions, Spread, parse_size
from annbench.running.plan import Given
from annbench.running.progress import Progress
from annbench.running.runner import Runner
from annbench.scoring import Ties

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike


def run(
    dataset: Source,
    algos: Choice | Iterable[Choice] = "all",
    *,
    queries: int | ArrayLike | None = None,
    labels: ArrayLike | None = None,
    query_labels: ArrayLike | None = None,
    k: int = 10,
    threads: int = 1,
    params: Mapping[str, Any] | str | Iterable[str] = (),
    max_recall: float = 1.0,
    ties: Ties = "nearest",
    plugins: str | Path | Iterable[str | Path] = (),
    timeout: float = TIMEOUT_SECONDS,
    memory_limit: int | str | None = None,
    scheduler: str | None = None,
    shards: int | None = None,
    out: str | Path | None = None,
    again: bool = False,
    progress: bool = True,
    **data_options: Any,
) -> pd.DataFrame:
    """Benchmark algorithms as `annbench run` does, and return results.csv as a DataFrame.

    Its `attrs` hold the paths of the run `folder` and of the HTML `report`. A job that fails is
    a row with a status and a reason; bad input raises `annbench.InputError`.

    dataset: a set's name, a path, or training vectors of any type and order.
    algos: names, groups and `Algorithm` classes.
    queries: the query vectors, or how many to use or hold out.
    labels, query_labels: the class of each training vector, and of each query vector.
    params: values to measure, as `{"kd-forest": {"trees": [4, 8]}}` or `"kd-forest.trees=4,8"`.
    scheduler, shards: a Dask scheduler's address, and into how many parts to split each index.
    data_options: `metric`, `seed`, `train_size`, `folds` and the rest of `DataOptions`.
    """
    source, data = source_and_options(
        dataset, queries, labels, query_labels, data_options, run.__annotations__
    )
    request = Request(
        dataset=source,
        data=data,
        algos=algos,
        params=grids.parse_params(params),
        plugins=plugins,
        conditions=Conditions(
            k, threads, data.seed, ties, timeout, parse_size(memory_limit), max_recall
        ),
        spread=Spread(scheduler, shards),
        out=out,
        again=again,
        command=_call_text(locals(), data_options),
    )
    results, _ = benchmark(request, Progress(progress))
    frame = results.frame()
    frame.attrs = {"folder": str(results.path), "report": str(results.path / "report.html")}
    return frame


@dataclass(frozen=True, kw_only=True)
class BaseRequest:
    """What a run and a tuning are both asked for."""

    dataset: Source
    data: DataOptions
    algos: Choice | Iterable[Choice]
    params: Mapping[str, Any]
    plugins: str | Path | Iterable[str | Path]
    conditions: Conditions
    out: str | Path | None

    def chosen(self, progress: Progress) -> tuple[Registry, Selection, dict[str, Given]]:
        """The plugins, the algorithms that are asked for, and the values given for those."""
        registry = load_registry(self.plugins, min(self.conditions.timeout, IMPORT_SECONDS))
        selection = choose(registry, self.algos, progress)
        return registry, selection, given_values(registry, selection, self.params)


@dataclass(frozen=True, kw_only=True)
class Request(BaseRequest):
    spread: Spread = field(default_factory=Spread)
    again: bool
    command: str
    """What repeats the run, for the report."""


def benchmark(request: Request, progress: Progress) -> tuple[Results, bool]:
    """The whole folder's results, and whether every job of this request ended well."""
    conditions = request.conditions
    registry, selection, given = request.chosen(progress)
    shards = request.spread.shards
    with _bench_for(request, registry, selection, progress) as bench:
        for note in bench.folds[0].notes:
            progress.note(note)
        description = describe_run(
            bench.folds,
            k=conditions.k,
            threads=conditions.threads,
            seed=conditions.seed,
            ties=conditions.ties,
            command=request.command,
            options={"shards": shards} if shards else {},
            notes=bench.folds[0].notes,
        )
        with RunWriter(
            out_folder(request.out, description.dataset), description, request.again
        ) as writer:
            try:
                runner = Runner(bench, writer, progress)
                succeeded = runner.run(selection.algorithms, given, selection.faults)
            except KeyboardInterrupt:
                progress.note(f"Interrupted. To go on, repeat it with --out {writer.path}")
                write_reports(writer.write_results())
                raise
            results = writer.write_results()
            write_reports(results)
    return results, succeeded


@contextmanager
def _bench_for(
    request: Request, registry: Registry, selection: Selection, progress: Progress
) -> Iterator[BaseBench]:
    data, conditions, spread = request.data, request.conditions, request.spread
    one_metric = data.metric is not None
    if not spread.needs_cluster:
        sets = named_sets(registry, progress)
        # The loaded folds get no name, so that they are let go once the bench has shared them.
        with Bench(load(request.dataset, data, sets), conditions, one_metric) as bench:
            yield bench
        return
    if not find_spec("distributed"):
        raise InputError('--scheduler and --shards need Dask: pip install "annbench[dask]"')

    from annbench.cluster.bench import ClusterBench
    from annbench.cluster.connecting import connect
    from annbench.cluster.hosts import Hosts

    with connect(spread.scheduler) as client:
        # The cluster is checked first, since the data may take long to read.
        installed = [entry for entry in selection.algorithms if not entry.missing]
        hosts = Hosts(client, installed if spread.scheduler else [], progress)
        splits = load_lazily(request.dataset, data, named_sets(registry, progress))
        folds = [split.with_queries_read() for split in splits]
        yield ClusterBench(folds, conditions, one_metric, hosts, spread.shards)


def named_sets(registry: Registry, progress: Progress) -> dict[str, NamedSet]:
    """The registry's, with a warning for each plugin that fails to offer its own."""
    known_faults = len(registry.faults)
    sets = registry.named_sets
    for fault in registry.faults[known_faults:]:
        progress.note(f"Warning: {fault}")
    return sets


def out_folder(out: str | Path | None, dataset: str) -> Path:
    """The folder that the user chose, or a new one under reports/."""
    if out is not None:
        return Path(out).expanduser()
    readable = re.sub(r"[^\w]+", "-", dataset.partition(":")[0])[:40].strip("-") or "run"
    return Path("reports", f"{readable}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")


def _call_text(arguments: Mapping[str, Any], data_options: Mapping[str, Any]) -> str:
    """The call, with `...` for each array or class."""

    def is_plain(value: object) -> bool:
        if isinstance(value, dict):
            return all(map(is_plain, value.values()))
        if isinstance(value, list | tuple):
            return len(value) <= 50 and all(map(is_plain, value))
        return isinstance(value, str | int | float | None)

    defaults = run.__kwdefaults__ or {}
    values = {name: arguments[name] for name in ("dataset", "algos", *defaults)} | {**data_options}
    words = []
    for name, value in values.items():
        plain = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not is_plain(plain):
            words.append(f"{name}=...")
        elif plain != defaults.get(name):
            words.append(f"{name}={plain!r}")
    return f"annbench.run({', '.join(words)})"
