"""A real scheduler and workers, started as the manual says, on loopback alone."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import pytest

import annbench
from annbench.api import commands
from annbench.results import read_results

LOOPBACK = "127.0.0.1"
PRIVATE = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
QUICK_LEASES = {
    "DASK_DISTRIBUTED__SCHEDULER__LOCKS__LEASE_TIMEOUT": "3s",
    "DASK_DISTRIBUTED__SCHEDULER__LOCKS__LEASE_VALIDATION_INTERVAL": "1s",
}
PLUGIN = Path(__file__).with_name("shard_plugin.py")


class Cluster:
    def __init__(self, folder, until):
        self._folder, self._until = folder, until
        self.workers = {}
        contact = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "scheduler", "--port", "0", "--scheduler-file", contact
        )
        until(lambda: contact.exists() and contact.read_text().endswith("}"))
        self.address = json.loads(contact.read_text())["address"]

    def set_workers(self, **preludes):
        """Have just these running, by name. Each first runs its code, to stand for another host."""
        from distributed import Client

        for name in self.workers.keys() - preludes.keys():
            self.workers.pop(name).kill()
        for name, code in preludes.items():
            if name not in self.workers or self.workers[name].poll() is not None:
                options = ["--no-nanny", "--nthreads", "1", "--name", name]
                options += ["--preload", f"import platform\n{code}\n"]
                self.workers[name] = self._start(name, "worker", self.address, *options)
        with Client(self.address, set_as_default=False) as client:
            pids = {worker.pid for worker in self.workers.values()}
            self._until(lambda: len(client.nthreads()) == len(pids) and self._pids(client) == pids)

    def jobs(self):
        """The processes that the workers have started."""
        running = [worker for worker in self.workers.values() if worker.poll() is None]
        return [child for worker in running for child in psutil.Process(worker.pid).children()]

    def close(self):
        for process in (*self.workers.values(), self.scheduler):
            process.kill()
            process.wait()

    def _pids(self, client):
        return set(client.run(os.getpid, on_error="ignore").values())

    def _start(self, name, program, *words):
        home = self._folder / name
        home.mkdir(exist_ok=True)
        with (home / "log").open("a") as log:
            return subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{program}", *words, *PRIVATE],
                cwd=home,
                env=os.environ | {"TMPDIR": str(home), "TEST_WORKER": name} | QUICK_LEASES,
                stdout=log,
                stderr=log,
            )


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, until):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), until)
    yield cluster
    cluster.close()


@pytest.fixture
def one_host(cluster):
    cluster.set_workers(first="", second="")
    return cluster


@pytest.fixture
def two_hosts(cluster):
    cluster.set_workers(
        east="platform.node = lambda: 'east'",
        west="platform.node = lambda: 'west'; platform.system = lambda: 'Other'",
    )
    return cluster


@pytest.fixture(scope="session")
def plugin_file():
    return PLUGIN


@pytest.fixture(scope="session")
def data():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(1303, 6)).astype(np.float32)
    labels = random.integers(3, size=1303)
    return {
        "train": vectors[:1203],
        "test": vectors[1203:],
        "train_labels": labels[:1203],
        "test_labels": labels[1203:],
    }


@pytest.fixture(autouse=True)
def quick_leases():
    """This process renews its locks as often as the scheduler expects."""
    if find_spec("distributed"):
        import dask
        import distributed  # noqa: F401 - its defaults must be there before they are changed

        with dask.config.set({"distributed.scheduler.locks.lease-timeout": "3s"}):
            yield
    else:
        yield


@pytest.fixture
def run(data, tmp_path, monkeypatch):
    """`annbench.run` but for its charts."""
    monkeypatch.setattr(commands, "write_reports", lambda results: None)

    def run(algos, out="run", dataset=data, plugins=PLUGIN, **options):
        annbench.run(dataset, algos, out=tmp_path / out, plugins=plugins, progress=False, **options)
        return read_results(tmp_path / out)

    return run
