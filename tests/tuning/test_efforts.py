"""The search for an effort and its margin, on simulated indexes whose true recall is known."""

import numpy as np
import pytest

from annbench.options import TuneOptions
from annbench.results import Answer
from annbench.running.engine import RunContext
from annbench.running.plan import JobPlan
from annbench.scoring import Reference
from annbench.tuning.efforts import brackets, least_effort
from annbench.tuning.goal import Goal
from annbench.tuning.racing import confirmed
from annbench.tuning.trials import Exam, Trials

EFFORTS = (10, 20, 40, 80, 160, 320, 640, None)
PLAN = JobPlan({}, {"effort": EFFORTS}, "effort")


class Simulated:
    """An engine on which each neighbour is found from some effort on; queries differ."""

    def __init__(self, seed, half, k=10):
        random = np.random.default_rng(seed)
        self.needed = random.lognormal(3, 0.6, (2 * half, 1)) * random.lognormal(
            0, 1, (2 * half, k)
        )
        self.half, self.asked = half, []

    def evaluate(self, params, step, sampling):
        self.asked.append((params, step.queries))
        effort = min(params["effort"] or 1e6, params.get("cap", 1e6))
        distances = self.needed[step.queries] / effort
        ids = np.broadcast_to(np.arange(step.k), distances.shape)
        return Answer(params, 0, ids, distances, 0, [(params["effort"] or 1e6) * 1e-9 * len(ids)])

    def trials(self, recall, seconds=1e6):
        reference = Reference(self.needed, radius=np.ones(len(self.needed)))
        exam = Exam(Goal.of(TuneOptions(recall=recall)), reference, self.half, "nearest", False)
        trials = Trials(RunContext([], None, None), None, exam, seconds)
        trials.engine = self
        return trials


def settled(trials, plan=PLAN):
    return least_effort(trials, plan, brackets(trials, plan)[0], trials.usable, np.inf, finely=True)


@pytest.mark.parametrize(
    ("half", "k", "most"), [(2000, 10, 0.962), (200, 10, 0.985), (500, 1, 0.99)]
)
def test_the_target_holds_on_unseen_queries_with_little_to_spare(half, k, most):
    fresh = []
    for seed in range(200):
        job = Simulated(seed, half, k)
        trial, _ = settled(trials := job.trials(0.95))
        assert all(rows.start >= half for _, rows in job.asked)
        fresh.append(trials.confirm(trial.params, half).score)
        assert job.asked[-1][1] == slice(0, half)
    assert np.mean(np.array(fresh) >= 0.95) >= 0.975
    assert np.mean(fresh) < most


def test_only_the_greatest_effort_can_vouch_for_complete_recall():
    job = Simulated(0, 20)
    assert job.trials(1).measure({"effort": 640}, 20).flawless
    trial, safer = settled(job.trials(1))
    assert (trial.params, safer) == ({"effort": None}, [])


def test_a_line_that_levels_off_is_left_early():
    job = Simulated(0, 1000)
    plan = JobPlan({}, {"cap": (30, 1000), "effort": EFFORTS}, "effort")
    assert settled(job.trials(0.9), plan)[0].params["cap"] == 1000
    assert all(params["effort"] for params, _ in job.asked)


def test_without_time_it_settles_for_a_listed_effort():
    assert settled(Simulated(0, 2000).trials(0.9, seconds=0))[0].params == {"effort": 160}


def test_a_miss_on_the_fresh_queries_is_never_passed_off():
    job = Simulated(0, 1000)
    job.needed[:1000] *= 1.3
    tuned, safer = settled(trials := job.trials(0.9))
    trial, misses = confirmed(trials, tuned, safer, print)
    assert misses > 0
    assert trial.params["effort"] > tuned.params["effort"]
    assert trial.score >= 0.9
    job.needed[:1000] *= 10
    with pytest.raises(Exception, match="on the fresh queries"):
        confirmed(trials, tuned, safer, print)
