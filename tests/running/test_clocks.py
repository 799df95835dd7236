"""Flags and memory figures, from real workers. Times are bounded only by a plugin's own sleep."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from annbench.running import meters, timing
from annbench.running.handle import NO_OWN_CORES
from annbench.running.resources import claim_cores

SLEEP_BOUND_QPS = 2000
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_flattering_times_are_flagged_and_not_used(benchmark, tmp_path):
    results, _ = benchmark("remembers,replays,tires,lazy", tmp_path, steady=True)
    expected = {
        "remembers": timing.FASTER_ON_REPEATS,
        "replays": timing.FASTER_ON_REPEATS,
        "tires": timing.ANSWERS_VARY,
    }
    assert len(results.rows) == 6
    for row in results.rows:
        doubts = set(expected.values()).intersection(row.flags.split("; "))
        assert doubts == set() if row.algorithm == "lazy" else expected[row.algorithm] in doubts, (
            row
        )
        assert row.recall == 1
        assert row.qps_high <= SLEEP_BOUND_QPS, row
        assert row.latency_p50_ms is None or row.latency_p50_ms >= 1000 / SLEEP_BOUND_QPS, row


def test_doubtful_clocks_are_flagged(benchmark, tmp_path):
    expected = {
        "burns-cpu": meters.OVER_THREADS,
        "compiles": meters.COMPILED,
    }
    results, _ = benchmark([*expected, "exact", "compiles-once"], tmp_path, steady=True)
    flags = {row.algorithm: row.flags for row in results.rows}
    for name, flag in expected.items():
        assert flag in flags[name]
    for flag in (meters.OVER_THREADS, meters.COMPILED, timing.ANSWERS_VARY, timing.SINGLES_DIFFER):
        assert flag not in flags["exact"]
    assert meters.COMPILED not in flags["compiles-once"]


@linux_only
def test_memory_is_what_the_plugin_allocates(benchmark, tmp_path):
    allocates, exact = benchmark("allocates,exact", tmp_path)[0].rows
    assert allocates.index_bytes == pytest.approx(60e6, abs=3e6)
    assert allocates.peak_bytes == pytest.approx(160e6, abs=5e6)
    assert exact.index_bytes < 1e6


def test_the_worker_is_light_held_to_its_threads_and_given_a_writable_cache(
    benchmark, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    monkeypatch.setenv("ANNBENCH_CACHE", f"{os.devnull}/unwritable")
    results, _ = benchmark("observes", tmp_path)
    seen = (tmp_path / results.rows[0].log).read_text().splitlines()
    assert seen[0] in ("pools [1]", "pools []")
    assert seen[1:4] == ["numba 1", "heavy []", "cache True"]
    assert seen[4] == "cores 1" or NO_OWN_CORES in results.rows[0].flags
    assert seen[5] == "arrays float32 False 1000"
    assert seen[-1] == "arrays float32 False 1200"


@linux_only
def test_two_runs_never_hold_the_same_core(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {9001, 9002, 9003})
    with claim_cores(2) as first, claim_cores(2) as second:
        assert (len(first), len(second)) == (2, 1)
        assert not set(first) & set(second)
    with claim_cores(3) as released:
        assert len(released) == 3


@pytest.fixture(scope="module")
def large():
    """120 MB of training rows."""
    return np.random.default_rng(0).random((120_020, 250), np.float32)


@linux_only
def test_serving_memory_is_all_that_searching_needs(benchmark, large, tmp_path):
    needs = {
        "builds-late": 40,
        "has-server": 40,
        "keeps-nothing": 0,
        "keeps-rows": 120,
        "maps-file": 40,
    }
    results, _ = benchmark(list(needs), tmp_path, dataset={"train": large[20:], "test": large[:20]})
    rows = {row.algorithm: row for row in results.rows}
    assert {name: row.serving_bytes / 1e6 for name, row in rows.items()} == pytest.approx(
        needs, abs=8
    )
    assert rows["keeps-rows"].index_bytes < 2e6
    assert rows["builds-late"].build_seconds >= 0.45


@linux_only
def test_folds_add_nothing_to_the_peak(benchmark, large, tmp_path):
    [row] = benchmark("keeps-nothing", tmp_path, dataset=large, folds=3, queries=20)[0].rows
    assert row.peak_bytes < 10e6


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs a folder that lies in memory")
def test_data_in_a_temporary_folder_in_memory_is_not_the_jobs(
    benchmark, large, tmp_path, monkeypatch
):
    if shutil.disk_usage("/dev/shm").free < 2 * large.nbytes:
        pytest.skip("/dev/shm is too small")
    monkeypatch.setattr(tempfile, "tempdir", "/dev/shm")
    options = {"dataset": {"train": large[20:], "test": large[:20]}, "memory_limit": 100_000_000}
    [row] = benchmark("keeps-nothing", tmp_path, **options)[0].rows
    assert (row.status, row.peak_bytes < 10e6) == ("ok", True)


@linux_only
def test_waiting_for_a_core_is_noticed():
    program = (
        "import os, sys; os.sched_setaffinity(0, [int(sys.argv[1])]); print(flush=True)\nwhile 1: 0"
    )
    cores = os.sched_getaffinity(0)
    with subprocess.Popen(
        [sys.executable, "-c", program, str(min(cores))], stdout=subprocess.PIPE
    ) as hog:
        try:
            hog.stdout.readline()
            os.sched_setaffinity(0, [min(cores)])
            meter, start = meters.InterferenceMeter(), time.thread_time()
            while time.thread_time() < start + 0.2:
                pass
            assert meter.factor() > 1.5
        finally:
            os.sched_setaffinity(0, cores)
            hog.kill()
