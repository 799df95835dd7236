import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import annbench
from annbench import InputError
from annbench.cli import make_app
from annbench.reporting import compare
from annbench.results import Machine, read_results

BUSY = {"interference": 4, "build_interference": 4}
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
        (CURVE[:2], ["lower recall"]),
        ([(r, qps, {"index_bytes": 26 * 100 * qps}) for r, qps in CURVE], ["more memory"]),
        (
            [(r, qps, {"latency_seconds": [9 / qps]}) for r, qps in CURVE],
            ["slower one query at a time"],
        ),
        ([(r, qps / 3, BUSY | {"build_seconds": 3}) for r, qps in CURVE], []),
        ([(r, qps / 5, BUSY | {"latency_seconds": ()}) for r, qps in CURVE], ["slower"]),
        ([(r, q, {"pass_seconds": [400 / q, 9, 9], "build_seconds": 3}) for r, q in CURVE], []),
    ],
)
def test_a_change_is_told_from_noise(make_run, tmp_path, base, curve, worse):
    flat, tree = compare(base, make_run(tmp_path, {"tree": curve, "flat": [(1, 100)]})).changes
    assert (flat.worse, tree.worse) == ([], worse)


def test_a_loss_that_few_queries_show_is_no_regression(make_run, tmp_path):
    """Recall falls by 0.1 in both. Among 20 queries that is two, and among 400 it is forty."""
    for queries, worse in {20: [], 400: ["lower recall"]}.items():
        base, new = (
            make_run(tmp_path / f"{queries}-{r}", {"tree": [(r, 100)]}, queries=queries, classes=())
            for r in (0.9, 0.8)
        )
        assert compare(base, new).changes[0].worse == worse


def test_runs_under_different_filters_are_not_compared(tmp_path):
    table = pd.DataFrame({"v": list(np.eye(40)), "price": np.arange(40) / 2})
    for limit in (10, 15):
        options = {"filter": f"price<{limit}", "out": tmp_path / str(limit), "progress": False}
        annbench.run(table, "sklearn", k=1, **options)
    with pytest.raises(InputError, match="differ in filter"):
        compare(read_results(tmp_path / "10"), read_results(tmp_path / "15"))


def test_a_report_names_the_runs_that_are_missing_or_failed(make_run, tmp_path):
    make_run(tmp_path / "broken", {}, failures=[("tree", "failed", "no index today")])
    make_run(tmp_path / "old", {"tree": CURVE})
    make_run(tmp_path / "new", {"tree": CURVE})
    runs = [str(tmp_path / name) for name in ("absent", "broken", "old", "new")]
    command = ["report", *runs, "--out", str(tmp_path / "report")]
    assert isinstance(CliRunner().invoke(make_app(), command).exception, InputError)
    assert CliRunner().invoke(make_app(), [*command, "--skip-missing"]).exit_code == 0
    text = (tmp_path / "report" / "report.md").read_text()
    for finding in ("absent is missing", "broken failed", "new against old: No regression"):
        assert finding in text


def test_throughput_is_compared_at_equal_recall(make_run, tmp_path, base):
    along_the_same_curve = [(0.85, 8000 / 2**0.5), (0.9, 4000), (0.99, 1000)]
    _, tree = compare(base, make_run(tmp_path, {"tree": along_the_same_curve})).changes
    assert tree.throughput == pytest.approx(1)


@pytest.mark.parametrize("status", ["failed", "skipped"])
def test_a_newly_failing_algorithm_exits_1(make_run, tmp_path, base, status):
    make_run(tmp_path, {"tree": CURVE}, failures=[("flat", status, "broken")])
    result = CliRunner().invoke(make_app(), ["compare", str(base.path), str(tmp_path)])
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (
        1,
        f"Regression in flat (newly {status.replace('failed', 'failing')}).",
    )
    assert CliRunner().invoke(make_app(), ["compare", str(tmp_path), str(tmp_path)]).exit_code == 0


@pytest.mark.parametrize("change", [{"data_hash": "ff"}, {"k": 5}, {"threads": 2}])
def test_unlike_runs_are_refused(make_run, tmp_path, base, change):
    with pytest.raises(InputError, match=f"differ in {next(iter(change)).split('_')[0]} "):
        compare(base, make_run(tmp_path, {"tree": CURVE}, **change))


def test_times_from_another_machine_are_shown_but_not_judged(make_run, tmp_path, base):
    machine = Machine("here", "Slow CPU", 2, 8, "Linux x86_64")
    comparison = compare(
        base, make_run(tmp_path, {"flat": [(1, 50)], "tree": CURVE}, machine=machine)
    )
    assert comparison.changes[0].throughput == pytest.approx(0.5)
    assert not comparison.regressed
    assert "The machines differ" in comparison.notes[0]


@pytest.mark.parametrize(
    ("curves", "jobs", "worse"),
    [
        ({"tree": CURVE}, {}, ["missing from the new run"]),
        ({}, {}, ["missing from the new run"]),
        ({"tree": CURVE, "flat": [(1, 100)]}, {"flat": {"finished": False}}, ["unfinished"]),
    ],
)
def test_what_the_new_run_lacks_is_a_regression(make_run, tmp_path, base, curves, jobs, worse):
    assert compare(base, make_run(tmp_path, curves, jobs=jobs)).changes[0].worse == worse


def test_memory_is_judged_with_the_rows(make_run, tmp_path):
    def run(name, index_bytes, serving_bytes):
        sizes = {"index_bytes": index_bytes, "serving_bytes": serving_bytes}
        return make_run(tmp_path / name, {"tree": [(1, 100, sizes)]})

    refers, copies, both = (
        run("a", 10**6, 10**8),
        run("b", 10**8, 10**8),
        run("c", 10**8, 2 * 10**8),
    )
    assert [compare(refers, new).regressed for new in (copies, both)] == [False, True]
