"""`annbench tune`."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from annbench.cli import flags
from annbench.cli.data_flags import DatasetFlag, with_data_flags
from annbench.data_options import DataOptions
from annbench.grids import parse_params
from annbench.running.options import Conditions, parse_size


@partial(with_data_flags, folds=False)
def command(
    *,
    dataset: DatasetFlag,
    recall: Annotated[
        float | None, typer.Option(metavar="R", help="The recall to reach. Default: 0.95.")
    ] = None,
    accuracy: Annotated[
        float | None, typer.Option(metavar="A", help="The accuracy to reach, in place of a recall.")
    ] = None,
    budget: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="Wall time for the command, apart from compiling."),
    ] = 60,
    objective: Annotated[
        str, typer.Option(metavar="GOAL", help="throughput of a batch, or latency of one query.")
    ] = "throughput",
    max_build_seconds: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Rule out slower builds.")
    ] = None,
    max_index_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Rule out what needs more memory to serve: 500MB."),
    ] = None,
    algos: flags.AlgosFlag = "all",
    k: flags.KFlag = 10,
    threads: flags.ThreadsFlag = 1,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="ALGO.NAME=V,V", help="Try just these values; repeatable."),
    ] = None,
    ties: flags.TiesFlag = "nearest",
    plugin: flags.PluginFlag = None,
    memory_limit: flags.MemoryLimitFlag = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for choice.json. Default: new, in reports/."),
    ] = None,
    data: DataOptions,
) -> None:
    """Find the fastest setting that meets a target, and confirm it on fresh queries."""
    started = time.monotonic()
    conditions = Conditions(
        k, threads, data.seed, cast(Any, ties), memory_limit=parse_size(memory_limit)
    )

    from annbench.running.progress import Progress
    from annbench.tuning.api import Request, find_choice
    from annbench.tuning.goal import checked_goal
    from annbench.tuning.printing import print_tuning

    request = Request(
        dataset=dataset,
        data=data,
        algos=algos,
        params=parse_params(param or ()),
        plugins=plugin or (),
        conditions=conditions,
        goal=checked_goal(
            recall, accuracy, cast(Any, objective), budget, max_build_seconds, max_index_size
        ),
        out=out,
        started=started,
    )
    tuning = find_choice(request, Progress())
    print_tuning(tuning)
    if tuning.choice is None:
        raise typer.Exit(1)
