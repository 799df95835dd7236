import math

import numpy as np
import pytest

import annbench
from annbench.errors import InputError
from annbench.options import RunOptions
from annbench.running.knob import TARGETS, sweep


def swept(efforts, recall_at, max_recall=1.0, capped=False):
    measured = []

    def measure(effort):
        measured.append(effort)
        return recall_at(effort)

    sweep(efforts, measure, max_recall, capped)
    return measured


@pytest.mark.parametrize(
    ("efforts", "recall_at"),
    [
        ([16, 64, 256, 1024, 4096, 16384], lambda effort: 1 - (10 / effort) ** 1.3),
        ([10, 100, 1000, 10000], lambda effort: 1 - math.exp(-effort / 90)),
        ([4.0, 1.0, 0.0], lambda eps: 1 - eps**2 / 50),
    ],
)
def test_a_setting_lands_closely_above_each_target(efforts, recall_at):
    measured = swept(efforts, recall_at)
    assert len(set(measured)) == len(measured)
    assert {type(effort) for effort in measured} == {type(efforts[0])}
    for target in TARGETS:
        least = min(recall for recall in map(recall_at, measured) if recall >= target)
        assert 1 - least >= 0.75 * (1 - target)


def test_it_stops_once_recall_is_complete():
    assert swept([1, 2, 3, 4], {1: 0.5, 2: 1.0}.get) == [1, 2]
    assert swept([1, 2, 3, 4], {1: 0.9985, 2: 0.9992}.get) == [1, 2]
    assert swept([1, 2, None], {1: 0.9996, None: 1.0}.get) == [1, None]


def test_max_recall_ends_the_sweep_and_drops_higher_targets():
    def recall_at(effort):
        return 1 - 10 / effort

    measured = swept([20, 5000, 10000], recall_at, max_recall=0.95)
    assert measured[:2] == [20, 5000]
    assert 0.95 <= recall_at(max(measured[2:])) < 0.96


def test_a_sweep_stops_on_a_plateau_and_not_on_a_flat_start():
    recalls = dict(enumerate([0.3, 0.3, 0.3, 0.3, 0.8, 0.8, 0.8, 0.8, 0.8], start=1))
    assert swept(list(recalls), recalls.get, capped=True) == [1, 2, 3, 4, 5, 6, 7]
    assert swept(list(recalls), recalls.get) == [1, 2, 3, 4, 5, 6, 7, 8]
    assert swept([*recalls, None], (recalls | {None: 0.85}).get)[-2:] == [8, None]
    assert len(swept(range(1, 30), lambda effort: 0.4)) == 8


def test_small_gains_near_the_top_are_no_plateau():
    recalls = dict(enumerate([0.995, 0.9979, 0.9982, 0.9985, 0.9988, 0.9991], start=1))
    assert swept(list(recalls), recalls.get) == list(recalls)


def test_the_report_names_what_levelled_off(tmp_path):
    class Stuck(annbench.Algorithm):
        name, query_grid = "stuck", {"effort": tuple(range(1, 20))}

        def __init__(self, train):
            self.index = annbench.build("brute-force", train.vectors)

        def search(self, queries, k, effort=1):
            return np.where(np.arange(k) < min(effort, 3), self.index.search(queries, k), -1)

    points = np.random.default_rng(0).normal(size=(200, 3))
    frame = annbench.run(points, [Stuck, "brute-force"], out=tmp_path, progress=False)
    assert (frame.algorithm == "stuck").sum() == 6
    assert "Levelled off: stuck at recall 0.3000." in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize("unlimited", [None, -1, math.inf])
def test_nothing_is_placed_next_to_an_unlimited_effort(unlimited):
    assert swept([8, unlimited], {8: 0.5, unlimited: 1.0}.get) == [8, unlimited]


def test_real_sweeps(benchmark, tmp_path):
    results, succeeded = benchmark("partial,listed-only", tmp_path)
    efforts = {"partial": [], "listed-only": []}
    for row in results.rows:
        efforts[row.algorithm].append(row.query_params["effort"])
    assert succeeded
    assert efforts["listed-only"] == [100, 500, 1000]
    assert max(efforts["partial"]) == 1000
    assert any(0.95 <= row.recall < 0.97 for row in results.rows)


def test_given_values_are_measured_as_given(benchmark, tmp_path):
    results, _ = benchmark("partial", tmp_path, params={"partial.effort": [3000, 500, 2000]})
    assert [row.query_params["effort"] for row in results.rows] == [500, 2000, 3000]


@pytest.mark.parametrize(
    ("text", "size"), [("500MB", 500e6), ("2g", 2e9), ("1.5 GiB", 1.5 * 2**30), (4e9, 4e9)]
)
def test_sizes(text, size):
    assert RunOptions(memory_limit=text).memory_limit == size


@pytest.mark.parametrize("text", ["lots", "-1G", "0", "512", "nan", ""])
def test_bad_sizes(text):
    with pytest.raises(InputError, match="500MB"):
        RunOptions(memory_limit=text)


@pytest.mark.parametrize(
    "bad", [{"k": 0}, {"k": 2.5}, {"threads": 0}, {"timeout": math.nan}, {"ties": "first"}]
)
def test_bad_conditions(bad):
    with pytest.raises(InputError):
        RunOptions(**bad)
