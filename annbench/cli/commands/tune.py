"""`annbench tune`."""

import time
from typing import Any

import typer

from annbench.cli.flags import command_line, with_options
from annbench.options import TuneOptions


@with_options(TuneOptions, hidden=["folds"])
def command(**values: Any) -> None:
    """Find the fastest setting that meets a target, and confirm it on fresh queries."""
    started, options = time.monotonic(), TuneOptions.given(values)

    from annbench.api.tune import find_choice
    from annbench.running.progress import Progress
    from annbench.tuning.printing import print_tuning

    tuning = find_choice(options, command_line(), Progress(), started)
    print_tuning(tuning)
    if tuning.choice is None:
        raise typer.Exit(1)
