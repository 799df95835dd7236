"""A container's limits, from made-up cgroup files."""

import os

import psutil
import pytest

from annbench._util import machine

STAT = "anon 5\n{0}active_file 1000\n{0}inactive_file 2000\n"
VERSION_2 = {
    "self": "0::/pod/box\n",
    "pod/memory.max": "500000\n",
    "pod/memory.current": "100000\n",
    "pod/memory.stat": STAT.format(""),
    "pod/box/memory.max": "max\n",
    "pod/cpu.max": "max 100000\n",
    "pod/box/cpu.max": "250000 100000\n",
}
VERSION_1 = {
    "self": "4:memory:/docker/unseen\n2:cpu,cpuacct:/docker/unseen\n0::/\n",
    "memory/memory.limit_in_bytes": "500000\n",
    "memory/memory.usage_in_bytes": "100000\n",
    "memory/memory.stat": STAT.format("total_"),
    "cpu/cpu.cfs_quota_us": "250000\n",
    "cpu/cpu.cfs_period_us": "100000\n",
}


@pytest.fixture
def inside(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "MEMBERSHIPS", tmp_path / "self")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_the_containers_limits_are_used(inside, files):
    inside(files)
    limits = machine.usable_cores(), machine.total_memory(), machine.free_memory()
    assert limits == (3, 500_000, 403_000)


@pytest.mark.parametrize("files", [{}, {"self": "1:cpu:/"} | {"cpu/cpu.cfs_quota_us": "-1"}])
def test_without_limits_the_machines_are(inside, files):
    inside(files | {"cpu/cpu.cfs_period_us": "100000"})
    assert (machine.usable_cores(), machine.total_memory()) == (64, psutil.virtual_memory().total)
