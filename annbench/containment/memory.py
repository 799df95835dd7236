"""The memory that a process has allocated."""

import sys
from pathlib import Path

import psutil


def allocated_bytes(pid: int) -> int:
    """Resident memory. On Linux this leaves out mapped files: libraries and the shared data."""
    if sys.platform != "linux":
        return psutil.Process(pid).memory_info().rss
    status = linux_status(pid)
    return status.get("RssAnon", status.get("VmRSS", 0)) + status.get("RssShmem", 0)


def linux_status(pid: int) -> dict[str, int]:
    """The sizes that Linux reports for a process, in bytes."""
    lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    sizes = (line.split() for line in lines if line.endswith(" kB"))
    return {name.rstrip(":"): int(kibibytes) * 1024 for name, kibibytes, _ in sizes}
