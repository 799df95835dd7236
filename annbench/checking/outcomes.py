"""Running one check, and putting what happened into words."""

import traceback
from dataclasses import dataclass
from typing import Literal

from annbench._util.processes.supervisor import summarize
from annbench.checking.checks import CHECKS
from annbench.checking.trial import FaultError, NotApplicableError
from annbench.plugin.protocol import Algorithm


@dataclass(frozen=True)
class Outcome:
    check: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""

    def __str__(self) -> str:
        return f"{self.status:8} {self.check:14} {self.message}".rstrip()


def run_check(algorithm: type[Algorithm], check: str) -> Outcome:
    try:
        CHECKS[check](algorithm)
    except NotApplicableError as reason:
        return Outcome(check, "skipped", str(reason))
    except (Exception, SystemExit) as error:
        parts = [str(error)] if isinstance(error, FaultError) else _describe(error, algorithm)
        return Outcome(check, "failed", "; ".join([*parts, *getattr(error, "__notes__", ())]))
    return Outcome(check, "passed")


def _describe(error: BaseException, algorithm: type[Algorithm]) -> list[str]:
    """The exception, the plugin's line that led to it, and advice if the cause is a usual one."""
    text = summarize(error)
    package = algorithm.__module__.partition(".")[0]
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").partition(".")[0] == package:
            text += f" ({frame.f_code.co_filename}, line {line})"
            break
    if "read-only" in text or "readonly" in text:
        return [text, "the vectors, labels and queries are read-only, so work on a copy"]
    if isinstance(error, ModuleNotFoundError):
        return [text, "install it, and name it in `requires`"]
    if isinstance(error, NotImplementedError) and algorithm.search is Algorithm.search:
        return ["it has no search method", "define search(self, queries, k)"]
    return [text]
