"""Nothing is lost, and nothing is measured twice."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from scipy.spatial.distance import cdist

from annbench.errors import InputError
from annbench.plugin.registry import load_registry
from annbench.results import read_results
from annbench.running.source import versions_of
from annbench.scoring.truth import Truth


def scores(results):
    return {
        (row.algorithm, str(row.query_params)): (row.status, row.hits.tolist(), row.votes.tolist())
        for row in results.rows
    }


def answer_files(folder):
    return {path: path.read_bytes() for path in folder.glob("jobs/*/*.h5")}


@pytest.fixture
def start_command(plugin_file, arrays, tmp_path):
    np.savez(tmp_path / "data.npz", **arrays)
    started = []

    def start(algos, *more):
        options = {"--algos": algos, "--dataset": "data.npz", "--plugin": plugin_file}
        words = [word for pair in options.items() for word in pair]
        process = subprocess.Popen(
            [sys.executable, "-m", "annbench", "run", *words, "--out", "out", *more],
            cwd=tmp_path,
            env=os.environ | {"PID_FILE": str(tmp_path / "pids")},
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def test_a_killed_run_resumes_to_the_same_scores(benchmark, start_command, until, tmp_path):
    out = tmp_path / "out"
    for answers_before_kill in (1, 3):
        process = start_command("partial,exact")
        until(lambda n=answers_before_kill: len(list(out.glob("jobs/*/*.h5"))) >= n)
        process.kill()
        process.wait()
    kept = answer_files(out)
    resumed, succeeded = benchmark("partial,exact", out)
    assert (succeeded, resumed.unfinished_jobs) == (True, [])
    assert kept.items() <= answer_files(out).items()
    assert scores(resumed) == scores(benchmark("partial,exact", tmp_path / "calm")[0])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts daemons")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_leaves_results_and_no_process(benchmark, start_command, until, tmp_path, stop):
    process, pids = start_command("exact,hangs"), tmp_path / "pids"
    until(lambda: pids.exists() and pids.read_text())
    with pytest.raises(InputError, match="another run is writing"):
        benchmark("exact", tmp_path / "out")
    process.send_signal(stop)
    messages = process.communicate()[1]
    until(lambda: not any(psutil.pid_exists(int(pid)) for pid in pids.read_text().split()))
    assert [row.algorithm for row in read_results(tmp_path / "out").rows] == ["exact"]
    assert "exact" in (tmp_path / "out" / "results.csv").read_text()
    assert [job.algorithm for job in read_results(tmp_path / "out").unfinished_jobs] == ["hangs"]
    if stop == signal.SIGINT:
        assert (
            "This run is unfinished.** Missing: hangs" in (tmp_path / "out/report.md").read_text()
        )
        assert process.returncode == 130
        assert "--out out" in messages
        assert "Traceback" not in messages
        assert (tmp_path / "out" / "report.html").exists()


def test_a_full_disk_loses_nothing(benchmark, tmp_path, monkeypatch):
    def sync_until_full(descriptor):
        if len(answer_files(tmp_path)) >= 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(os, "fsync", sync_until_full)
        benchmark("partial", tmp_path)
    kept = answer_files(tmp_path)
    results, succeeded = benchmark("partial", tmp_path)
    assert (len(kept), succeeded, results.unfinished_jobs) == (2, True, [])
    assert kept.items() < answer_files(tmp_path).items()


def test_only_what_is_new_changed_or_damaged_is_measured(benchmark, plugin_file, tmp_path):
    plugin, out = shutil.copy(plugin_file, tmp_path / "mine.py"), tmp_path / "out"

    def remeasured(algos, **options):
        before = answer_files(out)
        assert benchmark(algos, out, plugins=[plugin], **options)[1]
        changed = answer_files(out).items() - before.items()
        return sorted(path.parent.name.partition("-")[0] for path, _ in changed)

    assert remeasured("exact") == ["exact"]
    assert remeasured("exact,repeats") == ["repeats"]
    next(out.glob("jobs/exact*/*.h5")).write_bytes(b"damaged")
    assert remeasured("exact,repeats") == ["exact"]
    assert remeasured("repeats", again=True) == ["repeats"]
    plugin.write_text(plugin.read_text() + "# edited\n")
    assert remeasured("exact") == ["exact"]
    with pytest.raises(InputError, match=r"k \(10 there, 5 now\)"):
        remeasured("exact", k=5)


@pytest.mark.parametrize(
    ("edited", "counts"),
    [("helper.py", True), ("parts/inner.py", True), ("native.abi3.so", True), ("other.py", False)],
)
def test_the_code_beside_a_plugin_file_is_part_of_it(plugin_file, tmp_path, edited, counts):
    plugin = tmp_path / "mine.py"
    plugin.write_text(
        plugin_file.read_text() + "def later():\n    import os, helper as h  # other\n"
    )
    (tmp_path / "helper.py").write_text("from parts.inner import other\nimport native")
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "__init__.py").touch()
    (tmp_path / edited).touch()
    entry = load_registry([plugin]).find("exact")
    before = versions_of(entry)
    (tmp_path / edited).write_text("edited = True")
    assert (versions_of(entry) != before) == counts


def test_a_failure_of_an_earlier_command_does_not_fail_this_one(benchmark, tmp_path):
    assert not benchmark("listed-only", tmp_path, params={"listed-only.effort": 7})[1]
    results, succeeded = benchmark("listed-only", tmp_path)
    assert succeeded
    assert results.rows[0].status == "failed"


def test_results_stay_when_their_algorithm_can_no_longer_run(benchmark, plugin_file, tmp_path):
    plugin, out = shutil.copy(plugin_file, tmp_path / "mine.py"), tmp_path / "out"
    before, _ = benchmark("exact", out, plugins=[plugin])
    plugin.write_text(plugin.read_text() + "Exact.requires = ('no_such_library',)\n")
    after, _ = benchmark("exact", out, plugins=[plugin])
    kept, skipped = sorted(after.rows, key=lambda row: row.status)
    assert (kept.qps, kept.versions) == (before.rows[0].qps, before.rows[0].versions)
    assert (kept.status, skipped.status) == ("ok", "skipped")


def test_folds_share_a_process_and_the_settings(benchmark, tmp_path):
    results, _ = benchmark("partial", tmp_path, folds=3)
    assert not results.unfinished_jobs
    assert len(answer_files(tmp_path)) == 3 * len(results.rows)
    assert max(row.recall for row in results.rows) == 1


def test_a_mended_truth_rescores_what_is_stored(benchmark, tmp_path, monkeypatch):
    def shifted(train, test, metric, k, *_):
        return Truth(cdist(test, train).argsort()[:, : 2 * k : 2].astype(np.int32), "a bug")

    with monkeypatch.context() as patch:
        patch.setattr("annbench.running.runner.find_truth", shifted)
        assert benchmark("skips-one", tmp_path)[0].rows[0].recall == 1
    results, _ = benchmark("exact", tmp_path)
    assert [row.recall for row in results.rows] == [1, pytest.approx(0.9)]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_index_is_closed_when_the_run_is_stopped(start_command, until, tmp_path, stop):
    (notes := tmp_path / "notes").touch()
    process = start_command(
        "closes", "--param", f"closes.notes={notes}", "--param", "closes.trouble=waits"
    )
    until(lambda: "waiting" in notes.read_text())
    process.send_signal(stop)
    until(lambda: notes.read_text().split() == ["built", "closed", "built", "waiting", "closed"])
