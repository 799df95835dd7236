"""The cores and memory that this process may use: the machine's, or its container's if less."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    cores = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for quota, period, *_ in _numbers(
        "cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
    ):
        cores += [math.ceil(quota / period)] if quota > 0 else []
    return min(cores)


def total_memory() -> int:
    limits = _numbers("memory", ["memory.max"], ["memory.limit_in_bytes"])
    return min(psutil.virtual_memory().total, *(limit for [limit] in limits), sys.maxsize)


def free_memory() -> int:
    """Cached files count as free, since the system gives them up."""
    free = [psutil.virtual_memory().available]
    files = ["memory.max", "memory.current"], ["memory.limit_in_bytes", "memory.usage_in_bytes"]
    for folder, (limit, used) in _readings("memory", *files):
        counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
        names = "active_file", "inactive_file"
        cached = sum(int(counts.get(f"total_{name}", counts.get(name, 0))) for name in names)
        free.append(limit - used + cached)
    return max(min(free), 1)


def _numbers(controller: str, unified: list[str], separate: list[str]) -> list[list[int]]:
    return [numbers for _, numbers in _readings(controller, unified, separate)]


def _readings(
    controller: str, unified: list[str], separate: list[str]
) -> Iterator[tuple[Path, list[int]]]:
    """From this process's cgroup and those above it, in the files of version 2 or of version 1."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root, names = (CGROUPS / controller, separate) if controllers else (CGROUPS, unified)
        for part in (inner := Path(group.lstrip("/")), *inner.parents):
            with suppress(OSError, ValueError):  # no such group here, or no limit: "max"
                words = " ".join((root / part / name).read_text() for name in names).split()
                yield root / part, list(map(int, words))
