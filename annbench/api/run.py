"""`annbench.run`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from annbench.api.commands import call_text, chosen, folds_of, out_folder, reported
from annbench.api.load import with_arrays
from annbench.api.specs import with_origins
from annbench.datasets import Source, metric_named
from annbench.errors import InputError
from annbench.options import RunOptions
from annbench.plugin.registry import Choice, Registry
from annbench.results import Results, describe_run
from annbench.running.executors import Executor, executor_for
from annbench.running.progress import Progress
from annbench.running.runner import Runner, Workload, run_all
from annbench.workloads import describe_scenario
from annbench.workloads.updates import update_steps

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
      k, metric, train_size, scaling, vote, selectivity, clients: one value, or a list for several
      scenarios. queries: the query vectors, or how many to use or hold out. labels, query_labels:
      the class of each training vector, and of each query vector. params: values to measure, as
      `{"kd-forest": {"trees": [4, 8]}}` or `"kd-forest.trees=4,8"`.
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
        workloads = _workloads(
            asked,
            registry,
            executor,
            [e.name for e in selection.uninstalled if e not in selection.algorithms],
        )
        scenarios = [scenario for each in workloads for scenario in each.scenarios]
        path = out_folder(options.out, scenarios[0].dataset)
        description = describe_run(options, scenarios, command)
        with reported(path, description, options.again, progress) as writer:
            runner = Runner(options, selection, given, executor, writer, progress, options.timeout)
            succeeded = run_all(runner, workloads)
            results = writer.write_results()
    return results, succeeded


def _workloads(
    asked: Sequence[RunOptions], registry: Registry, executor: Executor, untried: Sequence[str]
) -> list[Workload]:
    """All data is read and checked before any job starts."""
    same_data = ("train_size", "metric", "standardize", "selectivity")
    groups: dict[tuple[Any, ...], list[RunOptions]] = {}
    for options in asked:
        groups.setdefault(
            (id(options.dataset), *(getattr(options, n) for n in same_data)), []
        ).append(options)
    workloads: dict[str, Workload] = {}
    names: dict[int, str] = {}
    for options, *others in groups.values():
        asks = dict.fromkeys((each.k, each.clients) for each in (options, *others))
        votes, most = (
            tuple(dict.fromkeys(each.vote for each in (options, *others))),
            max(k for k, _ in asks),
        )
        data = executor.place(folds_of(options, registry, most))
        if "distance" in votes and not metric_named(data.folds[0].metric).is_distance:
            raise InputError(
                f"--vote distance needs a distance, which {data.folds[0].metric} is not"
            )
        updates = (
            update_steps(options.updates, data.folds[0], most, options.seed)
            if options.updates
            else []
        )
        first, source = describe_scenario(data.folds, options, updates), options.dataset
        name = first.dataset
        if name in names.values():  # another source has it, as a/x.npy and b/x.npy would
            name = (
                str(source) if isinstance(source, str | os.PathLike) else f"{name} {len(names) + 1}"
            )
        first = replace(
            first,
            dataset=names.setdefault(id(source), name),
            votes=votes if first.labelled else ("uniform",),
        )
        first = with_origins(replace(first, untried=untried), options, data.folds[0], registry)
        scenarios = [first.asking(k, clients=clients) for k, clients in asks]
        workloads.setdefault(first.key, Workload(data, scenarios, updates))
    return list(workloads.values())
