"""`annbench compare`."""

from pathlib import Path
from typing import Annotated

import typer

from annbench.errors import InputError


def command(
    base: Annotated[Path, typer.Argument(metavar="BASE", help="The run folder to compare with.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The run folder to judge.")],
    tolerance: Annotated[
        float, typer.Option(metavar="SHARE", help="The loss of throughput that counts as noise.")
    ] = 0.15,
) -> None:
    """Compare two runs; exit with status 1 on a regression."""
    from annbench.reporting import compare, print_comparison
    from annbench.results import read_results

    if not 0 <= tolerance < 1:
        raise InputError(f"--tolerance is a share from 0 to under 1, such as 0.15, not {tolerance}")
    comparison = compare(read_results(base), read_results(new), tolerance)
    print_comparison(comparison)
    raise typer.Exit(int(comparison.regressed))
