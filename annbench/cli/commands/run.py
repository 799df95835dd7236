"""`annbench run`."""

from typing import Any

import typer

from annbench.cli.flags import command_line, with_options
from annbench.options import AXES, RunOptions


@with_options(RunOptions, lists=AXES)
def command(**values: Any) -> None:
    """Measure algorithms on data, and write a report.

    \b
    annbench run --algos all --dataset mnist
    annbench run --dataset docs.parquet --metric cosine --filter tenant
    annbench run --dataset wine --folds 5 -k 1,5,9,15 --scaling raw,standardized
    """
    scenarios = RunOptions.for_each_scenario(values)

    from annbench.api.run import benchmark
    from annbench.reporting import print_summary
    from annbench.running.progress import Progress

    results, succeeded = benchmark(scenarios, command_line(), Progress())
    print_summary(results)
    if not succeeded:
        raise typer.Exit(1)
