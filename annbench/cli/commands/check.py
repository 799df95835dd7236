"""`annbench check`."""

from collections import Counter
from typing import Annotated

import typer

from annbench._util.terminal import printable
from annbench.cli.flags import PluginFlag


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The algorithm to check.")],
    plugin: PluginFlag = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time limit of each check.")
    ] = 180,
) -> None:
    """Check that an algorithm follows the plugin protocol."""
    from annbench.checking import check_registered, conforms
    from annbench.plugin.registry import load_registry

    entry = load_registry(plugin or ()).find(name)
    outcomes = []
    for outcome in check_registered(entry, timeout):
        outcomes.append(outcome)
        print(*map(printable, str(outcome).splitlines()), sep="\n", flush=True)
    counts = Counter(outcome.status for outcome in outcomes)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    verdict = "passes" if conforms(outcomes) else "does not pass"
    print(printable(f"{entry.name} of {entry.package} {verdict}: {tally}"))
    if not conforms(outcomes):
        raise typer.Exit(1)
