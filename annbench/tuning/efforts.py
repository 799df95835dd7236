"""The least effort that meets the target: bracket it on a few queries, then close in on many."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from annbench.plugin.protocol import Params
from annbench.running.knob import FINELY, Knob, effort_at, share_of_way
from annbench.running.plan import JobPlan
from annbench.tuning.trials import Trial, Trials

TELLING_RECALL = 0.9
"""A few queries say little about accuracy, so a climb towards one also ends at this recall."""
CONFIRMING_SECONDS = 0.4
ROUNDING = 1e-12  # of a mean


@dataclass(frozen=True)
class Bracket:
    """The first listed effort on a line of settings that looks good enough."""

    line: Params
    place: int
    trial: Trial
    cost: float
    """Interpolated to the target."""


class _OutOfTimeError(Exception):
    pass


def brackets(trials: Trials, plan: JobPlan, ceiling: float = math.inf) -> list[Bracket]:
    """Of the lines that get there before their cost passes `ceiling`; the cheapest first."""
    goal, found = trials.goal, []

    def promise(line: Params, effort: Any) -> float | None:
        if (trial := trials.measure(plan.setting(line, effort))) is None:
            return None
        telling = goal.score == "accuracy" and trial.recalls.mean() >= TELLING_RECALL
        last_chance = trial.margin * (effort == plan.efforts[-1])
        return goal.target if telling else min(trial.score + last_chance, goal.target)

    def too_slow() -> bool:
        return trials.made[-1].cost > ceiling

    # Later lines tend to reach further, and so set a ceiling for those that never get there.
    for line in reversed(plan.lines):
        knob = Knob(plan.efforts, partial(promise, line), thorough=True)
        knob.bracket(goal.target - ROUNDING, too_slow)
        if (place := knob.least_effort(goal.target - ROUNDING)) is not None:
            low, high = trials.made[-2 if place else -1], trials.made[-1]
            share = min(share_of_way(low.score, high.score, goal.target), 1)
            cost = low.cost ** (1 - share) * high.cost**share
            found.append(Bracket(line, plan.efforts.index(knob.points[place][0]), high, cost))
            ceiling = min(ceiling, 1.5 * high.cost)
    return sorted(found, key=lambda bracket: bracket.cost)


def least_effort(
    trials: Trials, plan: JobPlan, start: Bracket, count: int, ceiling: float, finely: bool
) -> tuple[Trial, Sequence[Params]] | None:
    """A trial on `count` queries that passes with a margin, and settings to fall back on."""
    made: dict[Any, Trial] = {}
    target = trials.goal.target - ROUNDING

    def assured(effort: Any) -> float | None:
        if made and not has_time(trials, trials.made[-1], count):
            raise _OutOfTimeError
        if (trial := trials.measure(plan.setting(start.line, effort), count)) is None:
            return None
        made[effort] = trial
        # A flawless greatest effort needs no margin, since no setting could do better.
        return trial.score if trial.flawless and effort == plan.efforts[-1] else trial.assured

    knob = Knob(plan.efforts, assured, thorough=True)
    with suppress(_OutOfTimeError):
        knob.bracket(target, lambda: trials.made[-1].cost > ceiling, start.place)
        if finely:
            knob.close_in(target, FINELY)
    if (place := knob.least_effort(target)) is None:
        return None
    effort = knob.points[place][0]
    listed = next(each for each, _ in knob.points[place:] if each in plan.efforts)
    safer = [*plan.efforts[plan.efforts.index(listed) + (listed == effort) :][:1]]
    if safer and (little_more := effort_at(effort, safer[0], 0.25)):
        safer.insert(0, little_more)
    return made[effort], [plan.setting(start.line, each) for each in safer]


def has_time(trials: Trials, like: Trial, count: int) -> bool:
    """For one more trial like this one on `count` queries, and then to confirm it."""
    return trials.deadline.left > 3 * count * like.batch_seconds + CONFIRMING_SECONDS
