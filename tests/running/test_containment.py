"""Real misbehaving plugins in real workers."""

import sys

import psutil
import pytest

FAILURES = {
    "raises": ("failed", "ZeroDivisionError"),
    "segfaults": ("failed", "SIGSEGV"),
    "exits": ("failed", "exit(0)"),
    "exits-hard": ("failed", "exited with status 0"),
    "hoards": ("out-of-memory", "400 MB"),
    "child-hoards": ("out-of-memory", "400 MB"),
    "wrong-shape": ("failed", "shape (100, 9), not (100, 10)"),
    "wrong-type": ("failed", "float64"),
    "out-of-range": ("failed", "out of range"),
}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts daemons")


def by_algorithm(results):
    rows = {}
    for row in results.rows:
        rows.setdefault(row.algorithm, []).append(row)
    return rows


def log_of(results, row):
    return (results.path / row.log).read_text()


def test_a_failure_is_a_row_and_costs_nothing_else(benchmark, tmp_path):
    results, succeeded = benchmark([*FAILURES, "exact"], tmp_path, memory_limit=400_000_000)
    rows = by_algorithm(results)
    assert not succeeded
    assert rows["exact"][0].recall == 1
    for name, (status, cause) in FAILURES.items():
        finished, failed, *_ = rows[name]
        assert (finished.status, finished.recall) == ("ok", pytest.approx(0.9)), name
        assert (failed.status, failed.recall, failed.qps) == (status, None, None), name
        assert cause in failed.reason
        assert cause in log_of(results, failed)
    assert [row.query_params["step"] for row in rows["raises"]] == [1, 2, 3]
    assert "misbehaving.py" in log_of(results, rows["segfaults"][1])


def test_failures_before_the_first_setting(benchmark, tmp_path):
    expected = {
        "cannot-build": ("failed", "RuntimeError: no index today"),
        "cannot-plan": ("failed", "on planning, it crashed (SIGSEGV)"),
        "wrong-grid": ("failed", "unknown wrong-grid query parameter 'absent'"),
        "needs-library": ("skipped", "needs no_such_library.part"),
        "needs-many": ("ok", ""),
    }
    results, _ = benchmark(list(expected), tmp_path)
    assert len(results.rows) == len(expected)
    for row in results.rows:
        status, cause = expected[row.algorithm]
        assert row.status == status
        assert cause in row.reason
        assert status != "failed" or cause in log_of(results, row)


def test_a_plugin_that_fails_on_import_is_a_row(benchmark, plugin_file, tmp_path):
    broken = tmp_path / "broken.py"
    broken.write_text("import no_such_library")
    results, succeeded = benchmark("exact,mine", tmp_path / "out", plugins=[broken, plugin_file])
    exact, mine = results.rows
    assert (succeeded, exact.status, mine.algorithm, mine.status) == (False, "ok", "mine", "failed")
    assert "broken.py" in mine.reason
    assert "Traceback" in log_of(results, mine)


@linux_only
def test_a_hang_times_out_and_leaves_no_process(benchmark, tmp_path, monkeypatch):
    monkeypatch.setenv("PID_FILE", str(tmp_path / "pids"))
    results, succeeded = benchmark("hangs", tmp_path / "out", timeout=4)
    assert (succeeded, results.rows[0].status) == (False, "timeout")
    assert not any(psutil.pid_exists(int(pid)) for pid in (tmp_path / "pids").read_text().split())


@linux_only
def test_floods_and_orphans_are_contained(benchmark, tmp_path, capfd):
    results, _ = benchmark("floods,orphans", tmp_path)
    flood, orphans = (log_of(results, row) for row in results.rows)
    assert len(flood) < 600_000
    assert "bytes left out" in flood
    assert flood.endswith("the last words\n")
    assert capfd.readouterr() == ("", "")
    assert [psutil.pid_exists(int(pid)) for pid in orphans.split()] == [False, False]


def test_inputs_cannot_be_changed_and_answers_cannot_game_the_score(benchmark, tmp_path):
    results, _ = benchmark("writes-queries,writes-train,repeats,reversed,exact", tmp_path)
    rows = {row.algorithm: row for row in results.rows}
    assert rows["writes-queries"].status == rows["writes-train"].status == "failed"
    assert rows["repeats"].recall == pytest.approx(0.1)
    assert rows["exact"].recall == rows["reversed"].recall == 1
    assert (rows["exact"].votes == rows["reversed"].votes).all()


@pytest.mark.parametrize(
    ("trouble", "status"),
    [("none of that", "ok"), ("build", "failed"), ("search", "failed"), ("waits", "timeout")],
)
def test_every_index_is_closed(benchmark, tmp_path, trouble, status):
    params = {"closes": {"notes": str(notes := tmp_path / "notes"), "trouble": trouble}}
    [row] = benchmark("closes", tmp_path / "out", params=params, timeout=4)[0].rows
    assert notes.read_text().replace("waiting", "").split() == ["built", "closed"] * 2
    assert row.status == status
    assert row.chosen == ({"rows": 1200, "kind": "float64"} if status == "ok" else {})
