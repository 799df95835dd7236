"""Flags and memory figures, from real workers. Times are bounded only by a plugin's own sleep."""

import os
import sys

import pytest

from annbench.running import meters, timing
from annbench.running.cores import claim_cores
from annbench.running.live_job import NO_OWN_CORES

SLEEP_BOUND_QPS = 2000
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_flattering_times_are_flagged_and_not_used(benchmark, tmp_path):
    results, _ = benchmark("remembers,replays,tires,lazy", tmp_path, steady=True)
    expected = {
        "remembers": timing.FASTER_ON_REPEATS,
        "replays": timing.FASTER_ON_REPEATS,
        "tires": timing.ANSWERS_VARY,
        "lazy": "",
    }
    assert len(results.rows) == 6
    for row in results.rows:
        assert expected[row.algorithm] in row.flags, row
        assert row.recall == 1
        assert row.qps_high <= SLEEP_BOUND_QPS, row
        assert row.latency_p50_ms is None or row.latency_p50_ms >= 1000 / SLEEP_BOUND_QPS, row


def test_doubtful_clocks_are_flagged(benchmark, tmp_path):
    expected = {
        "burns-cpu": meters.OVER_THREADS,
        "compiles": meters.COMPILED,
        "erratic": timing.NOISY,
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
