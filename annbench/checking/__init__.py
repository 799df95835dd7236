"""Whether an algorithm follows the protocol: for `annbench check` and for its author's tests."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from annbench._util.machine import total_memory
from annbench._util.processes.child import Child, ChildError
from annbench.checking.checks import CHECKS
from annbench.checking.outcomes import Outcome, run_check
from annbench.errors import InputError
from annbench.plugin.registry import IMPORT_SECONDS, Choice, Registered, load_registry
from annbench.running.resources import thread_environment
from annbench.running.source import source_of

__all__ = ["Outcome", "assert_conforms", "check", "check_registered", "conforms"]

CHECK_SECONDS = 180.0
"""The limit on each check. The first to build an index also waits for any compilation."""

_ADVICE = {
    "failed": "find the call that ends the process",
    "timeout": "look for a loop or a wait that never ends, or raise the timeout",
    "out-of-memory": "look for an allocation that does not depend on the data's size",
}


def check(
    algorithm: Choice, plugins: Iterable[str | Path] = (), timeout: float = CHECK_SECONDS
) -> list[Outcome]:
    """Every check's outcome for an algorithm's name or class. `plugins` are single files."""
    return list(check_registered(load_registry(plugins).find(algorithm), timeout))


def assert_conforms(
    algorithm: Choice, plugins: Iterable[str | Path] = (), timeout: float = CHECK_SECONDS
) -> None:
    """Raise AssertionError, saying what to change, unless the algorithm passes the checks."""
    __tracebackhide__ = True
    outcomes = check(algorithm, plugins, timeout)
    if not conforms(outcomes):
        lines = [str(outcome) for outcome in outcomes if outcome.status != "passed"]
        raise AssertionError("\n".join(["the algorithm does not pass its checks:", *lines]))


def conforms(outcomes: Iterable[Outcome]) -> bool:
    """No check failed, and the algorithm did not turn down their data."""
    statuses = {outcome.check: outcome.status for outcome in outcomes}
    return statuses["shape"] == "passed" and "failed" not in statuses.values()


def check_registered(entry: Registered, timeout: float = CHECK_SECONDS) -> Iterator[Outcome]:
    """Run the checks in a process of their own, limited to one thread as a run's worker is."""
    if not timeout > 0:
        raise InputError(f"the timeout must be more than 0 seconds, not {timeout}")
    if entry.missing:
        raise InputError(f"cannot check {entry.name}: install {', '.join(entry.missing)} first")
    memory = total_memory() // 2
    with Child(
        source_of(entry).load, timeout + IMPORT_SECONDS, memory, thread_environment(1)
    ) as child:
        stopped_by = None
        for name in CHECKS:
            if stopped_by:
                yield Outcome(name, "skipped", f"the process ended during {stopped_by}")
                continue
            try:
                yield child.call(run_check, name)
                child.seconds = timeout  # only the first call waits for imports
            except ChildError as error:
                child.close()
                stopped_by = name
                message = f"{error}; {_ADVICE[error.status]}{_last_lines(child.output)}"
                yield Outcome(name, "failed", message)


def _last_lines(output: str, count: int = 15) -> str:
    """The start of the stack that a crash leaves, or else the end of what was printed."""
    _, crashed, stack = output.rpartition("Current thread")
    lines = stack.splitlines()[1:4] if crashed else output.splitlines()[-count:]
    return "".join(f"\n    {line.strip()[:200]}" for line in lines)
