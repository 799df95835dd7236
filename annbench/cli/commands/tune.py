"""`annbench tune`."""

import time
from typing import Any

import typer

from annbench.cli.flags import command_line, with_options
from annbench.options import TuneOptions


@with_options(TuneOptions, lists=["k", "metric", "scaling", "vote"], hidden=["folds"])
def command(**values: Any) -> None:
    """Find the fastest setting at a recall, or the best k-NN model.

    \b
    annbench tune --dataset docs.parquet --recall 0.95 --budget 60
    annbench tune --dataset wine --objective accuracy
    """
    started = time.monotonic()
    TuneOptions.for_each_scenario(values)  # refuses bad options before the slow imports

    from annbench.api.tune import tune_with
    from annbench.running.progress import Progress
    from annbench.tuning.printing import print_tuning

    tuning = tune_with(values, command_line(), Progress(), started)
    print_tuning(tuning)
    if tuning.choice is None:
        raise typer.Exit(1)
