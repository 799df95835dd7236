"""`annbench run`."""

from typing import Annotated, Any, cast

import typer

from annbench.cli import flags
from annbench.cli.data_flags import DatasetFlag, with_data_flags
from annbench.data_options import DataOptions
from annbench.grids import parse_params
from annbench.running.options import TIMEOUT_SECONDS, Conditions, Spread, parse_size


@with_data_flags
def command(
    *,
    dataset: DatasetFlag,
    algos: flags.AlgosFlag = "all",
    k: flags.KFlag = 10,
    threads: flags.ThreadsFlag = 1,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="ALGO.NAME=V,V", help="Measure just these values; repeatable."),
    ] = None,
    max_recall: Annotated[
        float, typer.Option(metavar="R", help="Stop raising the effort at this recall.")
    ] = 1.0,
    ties: flags.TiesFlag = "nearest",
    plugin: flags.PluginFlag = None,
    timeout: flags.TimeoutFlag = TIMEOUT_SECONDS,
    memory_limit: flags.MemoryLimitFlag = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the jobs on this Dask scheduler's workers."),
    ] = None,
    shards: Annotated[
        int | None,
        typer.Option(metavar="N", help="Split each index into N parts, and merge their answers."),
    ] = None,
    out: flags.OutFlag = None,
    again: Annotated[
        bool, typer.Option("--again", help="Measure the jobs even if --out already holds them.")
    ] = False,
    data: DataOptions,
) -> None:
    """Measure algorithms on a data set, and write the results and a report."""
    conditions = Conditions(
        k, threads, data.seed, cast(Any, ties), timeout, parse_size(memory_limit), max_recall
    )
    spread = Spread(scheduler, shards)
    params = parse_params(param or ())

    from annbench.api import Request, benchmark
    from annbench.reporting import print_summary
    from annbench.running.progress import Progress

    request = Request(
        dataset=dataset,
        data=data,
        algos=algos,
        params=params,
        plugins=plugin or (),
        conditions=conditions,
        spread=spread,
        out=out,
        again=again,
        command=flags.command_line(),
    )
    results, succeeded = benchmark(request, Progress())
    print_summary(results)
    if not succeeded:
        raise typer.Exit(1)
