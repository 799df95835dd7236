import numpy as np
import pytest
from typer.testing import CliRunner

from annbench import InputError
from annbench.cli import make_app
from annbench.reporting import compare
from annbench.results import Machine

CURVE = [(0.8, 8000), (0.9, 4000), (0.99, 1000)]


@pytest.fixture(scope="module")
def base(make_run, tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("base"), {"tree": CURVE, "flat": [(1, 100)]})


@pytest.mark.parametrize(
    ("curve", "worse"),
    [
        (CURVE, []),
        ([(recall, qps * 0.93) for recall, qps in CURVE], []),
        ([(recall, qps / 1.3) for recall, qps in CURVE], ["slower"]),
        ([(recall - 0.002, qps) for recall, qps in CURVE], []),
        ([(recall - 0.02, qps * 1.2) for recall, qps in CURVE], ["lower recall", "lower accuracy"]),
        ([(r, qps, {"build_seconds": 2}) for r, qps in CURVE], ["slower build"]),
        ([(r, qps, {"pass_seconds": np.array([1, 2, 2]) * 400 / qps}) for r, qps in CURVE], []),
    ],
)
def test_a_change_is_told_from_noise(make_run, tmp_path, base, curve, worse):
    flat, tree = compare(base, make_run(tmp_path, {"tree": curve})).changes
    assert tree.worse == worse
    assert (flat.worse, flat.remarks) == ([], ["only in the base run"])


def test_throughput_is_compared_at_equal_recall(make_run, tmp_path, base):
    along_the_same_curve = [(0.85, 8000 / 2**0.5), (0.9, 4000), (0.99, 1000)]
    _, tree = compare(base, make_run(tmp_path, {"tree": along_the_same_curve})).changes
    assert tree.throughput == pytest.approx(1)


@pytest.mark.parametrize("status", ["failed", "skipped"])
def test_a_newly_failing_algorithm_exits_1(make_run, tmp_path, base, status):
    make_run(tmp_path, {"tree": CURVE}, failures=[("flat", status, "broken")])
    result = CliRunner().invoke(make_app(), ["compare", str(base.path), str(tmp_path)])
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (1, "Regression in flat.")
    assert CliRunner().invoke(make_app(), ["compare", str(tmp_path), str(tmp_path)]).exit_code == 0


@pytest.mark.parametrize("change", [{"data_hash": "ff"}, {"k": 5}, {"threads": 2}])
def test_unlike_runs_are_refused(make_run, tmp_path, base, change):
    with pytest.raises(InputError, match=f"differ in {next(iter(change)).split('_')[0]} "):
        compare(base, make_run(tmp_path, {"tree": CURVE}, **change))


def test_times_from_another_machine_are_shown_but_not_judged(make_run, tmp_path, base):
    machine = Machine("here", "Slow CPU", 2, 8, "Linux x86_64")
    comparison = compare(base, make_run(tmp_path, {"flat": [(1, 50)]}, machine=machine))
    assert comparison.changes[0].throughput == pytest.approx(0.5)
    assert not comparison.regressed
    assert "The machines differ" in comparison.notes[0]
