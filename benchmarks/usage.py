"""The wall time and peak memory of a command, with all its processes. Needs Linux."""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass

import psutil

from annbench._util.processes.memory import linux_status


@dataclass
class Usage:
    seconds: float = 0
    runner: int = 0
    """The peak resident bytes, mapped data included; so is `worker`, for the largest."""
    worker: int = 0
    together: int = 0
    """The peak of all processes, with shared pages counted once. It is sampled."""

    @property
    def largest(self):
        return max(self.runner, self.worker)


def watch(command, environment, statuses=(0,), folder=None):
    usage, start = Usage(), time.perf_counter()
    with tempfile.TemporaryFile("w+") as log, ThreadPoolExecutor(1) as pool:
        process = subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log)
        runner, ended = psutil.Process(process.pid), pool.submit(process.wait)
        while not wait([ended], min(0.2, 0.01 + (time.perf_counter() - start) / 20)).done:
            with suppress(psutil.Error):
                _sample(runner, usage)
        usage.seconds = time.perf_counter() - start
        if process.returncode not in statuses:
            log.seek(0)
            sys.exit(f"{log.read()}\n{command} ended with status {process.returncode}")
    return usage


def _sample(runner, usage):
    together = 0
    for process in (runner, *runner.children(recursive=True)):
        with suppress(psutil.Error, OSError, KeyError):
            role = "runner" if process is runner else "worker"
            peak = linux_status(process.pid)["VmHWM"]
            setattr(usage, role, max(getattr(usage, role), peak))
            together += process.memory_full_info().pss
    usage.together = max(usage.together, together, usage.runner)
