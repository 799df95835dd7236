"""What the user asks of a setting."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal, TypeAlias, get_args

from annbench.errors import InputError, unknown
from annbench.running.options import parse_size

Objective: TypeAlias = Literal["throughput", "latency"]
DEFAULT_RECALL = 0.95


@dataclass(frozen=True)
class Goal:
    score: Literal["recall", "accuracy"]
    target: float
    objective: Objective
    budget: float
    """Seconds of wall time for everything."""
    max_build_seconds: float | None
    max_index_bytes: int | None

    def __str__(self) -> str:
        return f"{self.score} {self.target:g}"

    def met_by(self, score: float) -> bool:
        return score >= self.target - 1e-12  # a mean is rounded


def checked_goal(
    recall: float | None,
    accuracy: float | None,
    objective: Objective,
    budget: float,
    max_build_seconds: float | None,
    max_index_size: int | str | None,
) -> Goal:
    if recall is not None and accuracy is not None:
        raise InputError("give a target for recall or for accuracy, not both")
    if objective not in get_args(Objective):
        raise unknown("objective", str(objective), get_args(Objective))
    score: Literal["recall", "accuracy"] = "recall" if accuracy is None else "accuracy"
    target = next(each for each in (accuracy, recall, DEFAULT_RECALL) if each is not None)
    if not (isinstance(target, Real) and 0 < target <= 1):
        raise InputError(f"the {score} must be above 0, up to 1, not {target!r}")
    if max_build_seconds is not None:
        max_build_seconds = _seconds("limit on build time", max_build_seconds)
    try:
        index_bytes = parse_size(max_index_size)
    except InputError:
        raise InputError(
            f"the limit on index size must be 1MB or more, such as 500MB, not {max_index_size!r}"
        ) from None
    budget = _seconds("budget", budget)
    return Goal(score, float(target), objective, budget, max_build_seconds, index_bytes)


def _seconds(name: str, value: float) -> float:
    if not (isinstance(value, Real) and 0 < value < math.inf):
        raise InputError(f"the {name} must be a number of seconds above 0, not {value!r}")
    return float(value)
