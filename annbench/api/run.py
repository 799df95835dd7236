"""`annbench.run`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from annbench.api.commands import call_text, chosen, folds_of, out_folder, reported
from annbench.api.load import with_arrays
from annbench.datasets import Source
from annbench.options import RunOptions
from annbench.plugin.registry import Choice, Registry
from annbench.results import Results, describe_run
from annbench.running.executors import Executor, executor_for
from annbench.running.progress import Progress
from annbench.running.runner import Runner, Workload, run_all
from annbench.workloads import describe_scenario

if TYPE_CHECKING:
    import pandas as pd


def run(
    dataset: Source,
    algos: Choice | Iterable[Choice] = "all",
    *,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Benchmark algorithms as `annbench run` does, and return results.csv as a DataFrame.

    Its `attrs` hold the paths of the run `folder` and of the HTML `report`. A job that fails is
    a row with a status and a reason; bad input raises `annbench.InputError`.

    dataset: a set's name, a path, training vectors of any type and order, or a list of data sets.
    algos: names, groups and `Algorithm` classes.
    options: the command's, as in `annbench.options.RunOptions`, and these:
      k, metric, train_size: one value, or a list for several scenarios.
      queries: the query vectors, or how many to use or hold out.
      labels, query_labels: the class of each training vector, and of each query vector.
      params: values to measure, as `{"kd-forest": {"trees": [4, 8]}}` or `"kd-forest.trees=4,8"`.
    """
    scenarios = RunOptions.for_each_scenario(with_arrays(dataset, {"algos": algos, **options}))
    command = call_text("run", {"dataset": dataset, "algos": algos, **options})
    results, _ = benchmark(scenarios, command, Progress(progress))
    frame = results.frame()
    frame.attrs = {"folder": str(results.path), "report": str(results.path / "report.html")}
    return frame


def benchmark(
    asked: Sequence[RunOptions], command: str, progress: Progress
) -> tuple[Results, bool]:
    """The whole folder's results, and whether every job of this command ended well."""
    options = asked[0]
    registry, selection, given = chosen(options, options.timeout, progress)
    # A cluster is checked first, since the data may take long to read.
    with executor_for(options, selection.algorithms, progress) as executor:
        workloads = _workloads(asked, registry, executor)
        scenarios = [scenario for _, own in workloads for scenario in own]
        path = out_folder(options.out, scenarios[0].dataset)
        description = describe_run(options, scenarios, command)
        with reported(path, description, options.again, progress) as writer:
            runner = Runner(options, selection, given, executor, writer, progress, options.timeout)
            succeeded = run_all(runner, workloads)
            results = writer.write_results()
    return results, succeeded


def _workloads(
    asked: Sequence[RunOptions], registry: Registry, executor: Executor
) -> list[Workload]:
    """All data is read and checked before any job starts."""
    ks = list(dict.fromkeys(options.k for options in asked))
    workloads: dict[str, Workload] = {}
    names: dict[int, str] = {}
    for options in (each for each in asked if each.k == ks[0]):
        data = executor.place(folds_of(options, registry, max(ks)))
        first, source = describe_scenario(data.folds, ks[0]), options.dataset
        name = first.dataset
        if name in names.values():  # another source has it, as a/x.npy and b/x.npy would
            name = (
                str(source) if isinstance(source, str | os.PathLike) else f"{name} {len(names) + 1}"
            )
        first = replace(first, dataset=names.setdefault(id(source), name))
        workloads.setdefault(first.key, (data, [first.asking(k) for k in ks]))
    return list(workloads.values())
