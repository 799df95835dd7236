"""The search for an effort and its margin, on simulated indexes whose true recall is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from annbench.running.plan import JobPlan
from annbench.tuning.contest import confirmed
from annbench.tuning.deadline import Clock, Deadline
from annbench.tuning.efforts import Settling, crossings
from annbench.tuning.goal import checked_goal
from annbench.tuning.probes import Reading, forecast_from
from annbench.tuning.trials import Trials

EFFORTS = (10, 20, 40, 80, 160, 320, 640, None)
PLAN = JobPlan({}, {"effort": EFFORTS}, "effort")


class Simulated:
    """A live job and its scorer. Each neighbour is found from some effort on; queries differ."""

    def __init__(self, seed, half, k=10):
        random = np.random.default_rng(seed)
        self.needed = random.lognormal(3, 0.6, (2 * half, 1)) * random.lognormal(
            0, 1, (2 * half, k)
        )
        self.reference = SimpleNamespace(truth=self.needed)
        self.half, self.asked = half, []

    def measure(self, params, sampling, rows):
        self.asked.append((params, rows))
        effort = min(params["effort"] or 1e6, params.get("cap", 1e6))
        ids = np.where(self.needed[rows] <= effort, 0, -1)
        seconds = [(params["effort"] or 1e6) * 1e-9 * len(ids)]
        return SimpleNamespace(timing=SimpleNamespace(ids=ids, pass_seconds=seconds))

    def mark(self, ids, own_order):
        return SimpleNamespace(hits=(ids == 0).sum(axis=1), votes=None)

    def trials(self, recall):
        goal = checked_goal(recall, None, "throughput", 60, None, None)
        return Trials(self, self, goal, self.half)


def settled(trials, plan=PLAN, seconds=1e6):
    crossing = crossings(trials, plan)[0]
    settling = Settling(
        trials, crossing.line, trials.usable, np.inf, Deadline(0, Clock()).after(seconds)
    )
    return settling.least_effort(crossing.place, bisect=True)


@pytest.mark.parametrize(
    ("half", "k", "most"), [(2000, 10, 0.962), (200, 10, 0.985), (500, 1, 0.99)]
)
def test_the_target_holds_on_unseen_queries_with_little_to_spare(half, k, most):
    fresh = []
    for seed in range(200):
        job = Simulated(seed, half, k)
        trial, _ = settled(trials := job.trials(0.95))
        assert all(rows.stop <= half for _, rows in job.asked)
        fresh.append(trials.confirm(trial.params, half).score)
        assert job.asked[-1][1] == slice(half, 2 * half)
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
    assert settled(Simulated(0, 2000).trials(0.9), seconds=0)[0].params == {"effort": 160}


def test_a_miss_on_the_fresh_queries_is_never_passed_off():
    job = Simulated(0, 1000)
    job.needed[1000:] *= 1.3
    tuned, safer = settled(trials := job.trials(0.9))
    trial, misses = confirmed(trials, tuned, safer)
    assert misses > 0
    assert trial.params["effort"] > tuned.params["effort"]
    assert trial.score >= 0.9
    job.needed[1000:] *= 10
    with pytest.raises(Exception, match="on the fresh queries"):
        confirmed(trials, tuned, safer)


def test_a_scan_that_leads_on_a_sample_trails_in_the_forecast():
    scan = forecast_from([Reading(1000, 1, 0.5), Reading(4000, 4, 0.5)], 1_000_000)
    tree = forecast_from([Reading(1000, 8, 1), Reading(4000, 10, 4)], 1_000_000)
    assert tree.cost < scan.cost
    assert (scan.build_seconds, tree.build_seconds) == pytest.approx((0.5, 1000))
