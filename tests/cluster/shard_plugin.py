"""Algorithms in plain NumPy, which start quickly and can tell where they run."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import psutil

import annbench

WARM_UP_QUERIES = 64


class Scan(annbench.Algorithm):
    """Exact at a stride of 1."""

    name = "scan"
    metrics = ("euclidean", "cosine", "ip")
    query_grid = {"stride": (3, 1)}

    def __init__(self, train, copy=0):
        self._rows, self._metric = train.vectors.astype(float), train.metric
        if self._metric == "cosine":
            self._rows /= np.linalg.norm(self._rows, axis=1, keepdims=True)

    def search(self, queries, k, stride=1):
        rows = self._rows[::stride]
        costs = -2 * queries @ rows.T + (self._metric == "euclidean") * (rows**2).sum(axis=1)
        return costs.argsort(axis=1)[:, :k] * stride


class Killer(Scan):
    """Kills the Dask worker above it at its second setting, once for each file in `lives`."""

    name = "killer"

    def __init__(self, train, lives=""):
        super().__init__(train)
        self._lives = Path(lives)

    def search(self, queries, k, stride=1):
        if stride == 1 and len(queries) > WARM_UP_QUERIES and "TEST_WORKER" in os.environ:
            life = self._lives / os.environ["TEST_WORKER"]
            if life.exists() or (life := self._lives / "any").exists():
                life.unlink()
                supervisor = psutil.Process().parent()
                supervisor.parent().send_signal(signal.SIGKILL)
                time.sleep(60)
        return super().search(queries, k, stride)


class Meeting(Scan):
    """Waits in its build until `wanted` jobs are there together, and prints how many it met."""

    name = "meeting"
    query_grid = {}

    def __init__(self, train, room="", wanted=1, copy=0):
        super().__init__(train)
        (Path(room) / str(os.getpid())).touch()
        while len(present := list(Path(room).iterdir())) < wanted:
            time.sleep(0.02)
        print("met", sum(psutil.pid_exists(int(each.name)) for each in present))


class Faulty(Scan):
    name = "faulty"
    query_grid = {"fault": ("raise", "range", "none", "crash")}

    def search(self, queries, k, fault="none"):
        if fault == "crash" and len(queries) > WARM_UP_QUERIES:
            os.abort()
        if fault == "raise":
            raise ValueError("no luck")
        return super().search(queries, k) + (fault == "range") * len(self._rows)


class Learner(Scan):
    name = "learner"
    learns_metric = True


class Local(Scan):
    name = "local"

    @classmethod
    def skip_reason(cls, problem):
        return f"asked on {os.environ.get('TEST_WORKER')} about {problem.rows} rows"


@annbench.hookimpl
def annbench_algorithms():
    return [Scan, Killer, Meeting, Faulty, Learner, Local]
