"""The memory that a process has allocated."""

import sys
from pathlib import Path

import psutil


def allocated_bytes(pid: int) -> int:
    """Resident memory. On Linux this leaves out files on disk: libraries and the shared data."""
    if sys.platform != "linux":
        return psutil.Process(pid).memory_info().rss
    status = linux_status(pid)
    return status.get("RssAnon", status.get("VmRSS", 0)) + status.get("RssShmem", 0)


def borrowed_bytes(pid: int, data_bytes: int) -> int:
    """How much of `allocated_bytes` is the shared data. This is slow to find out.

    On Linux, data in a temporary folder that lies in memory counts as shared memory. It is told
    from the process's own by being read-only.
    """
    if sys.platform != "linux":
        return data_bytes
    maps = psutil.Process(pid).memory_maps(grouped=False)
    own = sum(each.rss for each in maps if each.perms.startswith("rw") and each.perms[3] == "s")
    return min(max(linux_status(pid).get("RssShmem", 0) - own, 0), data_bytes)


def linux_status(pid: int) -> dict[str, int]:
    """The sizes that Linux reports for a process, in bytes."""
    lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    sizes = (line.split() for line in lines if line.endswith(" kB"))
    return {name.rstrip(":"): int(kibibytes) * 1024 for name, kibibytes, _ in sizes}
