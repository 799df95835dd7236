"""Options that several commands share. Those that choose the data are in `data_flags`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

AlgosFlag = Annotated[
    str,
    typer.Option(
        "--algos", metavar="NAME,NAME", help="Names from `annbench list`, or all, core or peers."
    ),
]
KFlag = Annotated[int, typer.Option("-k", "--k", metavar="N", help="Neighbours per query.")]
ThreadsFlag = Annotated[
    int, typer.Option("--threads", metavar="N", help="Threads that each algorithm may use.")
]
TiesFlag = Annotated[
    str,
    typer.Option(
        "--ties",
        metavar="RULE",
        help="Who wins a tied vote: nearest, or lowest-label as in scikit-learn.",
    ),
]
PluginFlag = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="A plugin in a single file; repeatable."),
]
TimeoutFlag = Annotated[
    float,
    typer.Option(
        "--timeout", metavar="SECONDS", help="The limit for each warm-up, build and setting."
    ),
]
MemoryLimitFlag = Annotated[
    str | None,
    typer.Option(
        "--memory-limit",
        metavar="SIZE",
        help="The limit for each job, such as 4GB. Default: 90% of the free memory.",
    ),
]
OutFlag = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="The folder to write or continue. Default: new, in reports/."
    ),
]


def command_line() -> str:
    """The command that is running, as a shell would take it."""
    return shlex.join(["annbench", *sys.argv[1:]])
