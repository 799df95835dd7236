"""Finding the least effort that meets the target: climb on a few queries, then bisect on many."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from annbench.algorithm import Params
from annbench.running.plan import JobPlan
from annbench.running.sweep import effort_at
from annbench.tuning.deadline import Deadline
from annbench.tuning.trials import Trial, Trials

TELLING_RECALL = 0.9
"""A few queries say little about accuracy, so a climb towards one also ends at this recall."""
HOPELESS = 4.0
"""A setting that costs this many times the best so far is not pursued."""
BISECTIONS = 8
LEAN = 0.03
CLOSE_EFFORTS = 1.03
CLOSE_MISSES = 0.98
CONFIRMING_SECONDS = 0.4


@dataclass(frozen=True)
class Line:
    """Settings that differ only in the effort knob, least effort first."""

    settings: Sequence[Params]
    knob: str | None


@dataclass(frozen=True)
class Crossing:
    """The first setting on a line that looks good enough."""

    line: Line
    place: int
    trial: Trial
    cost: float
    """Interpolated to the target."""


def lines_of(plan: JobPlan) -> list[Line]:
    if (knob := plan.knob) is None:
        return [Line([params], None) for params in plan.lines]
    efforts = plan.query_grid[knob]
    return [Line([{**line, knob: effort} for effort in efforts], knob) for line in plan.lines]


def crossings(trials: Trials, plan: JobPlan, ceiling: float = math.inf) -> list[Crossing]:
    """Of the lines that get there before their cost passes `ceiling`; the cheapest first."""
    found = []
    # Later lines tend to reach further, and so set a ceiling for those that never get there.
    for line in reversed(lines_of(plan)):
        if crossing := _climb(trials, line, ceiling):
            found.append(crossing)
            ceiling = min(ceiling, 1.5 * crossing.trial.cost)
    return sorted(found, key=lambda crossing: crossing.cost)


def _climb(trials: Trials, line: Line, ceiling: float) -> Crossing | None:
    goal, below = trials.goal, None
    for place, params in enumerate(line.settings):
        if (trial := trials.glance(params)) is None:
            continue
        if goal.met_by(trial.score):
            low = below or trial
            share = _share(low.score, trial.score, goal.target)
            return Crossing(line, place, trial, low.cost ** (1 - share) * trial.cost**share)
        telling = goal.score == "accuracy" and trial.recalls.mean() >= TELLING_RECALL
        last_chance = params is line.settings[-1] and goal.met_by(trial.score + trial.margin)
        if telling or last_chance:
            return Crossing(line, place, trial, trial.cost)
        if trial.cost > ceiling:
            break
        below = trial
    return None


def _share(low: float, high: float, target: float) -> float:
    """How far between two scores the target lies. Misses fall roughly as a power of effort."""
    if not low < target <= high or target == 1:
        return 1.0
    least = max(1 - high, (1 - target) / 20)
    return math.log((1 - low) / (1 - target)) / math.log((1 - low) / least)


@dataclass(frozen=True)
class Settling:
    """The search along one line, on `count` queries. It leaves time to confirm what it finds."""

    trials: Trials
    line: Line
    count: int
    ceiling: float
    deadline: Deadline

    def least_effort(self, place: int, bisect: bool) -> tuple[Trial, Sequence[Params]] | None:
        """Starting from `place`: a trial that passes, and settings to fall back on."""
        settings = self.line.settings
        if (trial := self.trials.measure(settings[place], self.count)) is None:
            return None
        below = None
        while not self._passes(trial):
            if place == len(settings) - 1:
                return None
            # Past complete recall, only the greatest effort can add anything: being exact.
            place, below = len(settings) - 1 if trial.flawless else place + 1, trial
            look = self.trials.glance(settings[place])
            if not (look and below.cost <= self.ceiling and self._has_time_for(look)):
                return None
            if (trial := self.trials.measure(settings[place], self.count)) is None:
                return None
        while below is None and place and self._has_time_for(trial):
            lower = self.trials.measure(settings[place - 1], self.count)
            if not (lower and self._passes(lower)):
                below = lower
                break
            place, trial = place - 1, lower
        if below and bisect:
            trial = self._bisected(below, trial)
        return trial, self._safer(trial.params, place + (trial.params == settings[place]))

    def _safer(self, params: Params, place: int) -> list[Params]:
        """A little more effort, then the listed setting at `place`."""
        listed, knob = self.line.settings[place : place + 1], self.line.knob
        if listed and knob and (effort := effort_at(params[knob], listed[0][knob], 0.25)):
            return [{**params, knob: effort}, *listed]
        return [*listed]

    def _bisected(self, below: Trial, above: Trial) -> Trial:
        target, knob = self.trials.goal.target, self.line.knob
        assert knob is not None
        lean = 0.0  # grows while guesses fall on one side, as they do if misses follow another law
        for _ in range(BISECTIONS):
            if above.assured < target or 1 - above.assured >= CLOSE_MISSES * (1 - target):
                break
            share = min(max(_share(below.assured, above.assured, target) + lean, 0.1), 0.9)
            effort = effort_at(below.params[knob], above.params[knob], share, CLOSE_EFFORTS)
            if effort is None or not self._has_time_for(above):
                break
            if (trial := self.trials.measure({**above.params, knob: effort}, self.count)) is None:
                break
            if self._passes(trial):
                above, lean = trial, 2 * min(lean, 0) - LEAN
            else:
                below, lean = trial, 2 * max(lean, 0) + LEAN
        return above

    def _passes(self, trial: Trial) -> bool:
        """Exact search needs no margin, since no setting could do better."""
        exact = trial.flawless and trial.params == self.line.settings[-1]
        return self.trials.goal.met_by(trial.score if exact else trial.assured)

    def _has_time_for(self, like: Trial) -> bool:
        return has_time(self.deadline, like, self.count)


def has_time(deadline: Deadline, like: Trial, count: int) -> bool:
    """For one more trial like this one on `count` queries, and then to confirm it."""
    return deadline.left > 3 * count * like.batch_seconds + CONFIRMING_SECONDS
