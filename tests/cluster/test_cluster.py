import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import annbench
from annbench import InputError
from annbench.reporting.ranking import arenas, points_of

pytestmark = pytest.mark.needs("dask", "distributed")


def stored(results):
    """Every answer's ids and marks, and the truth, by file."""
    found = {}
    for path in results.path.rglob("*.h5"):
        with h5py.File(path) as file:
            names = {"ids", "distances", "votes", "truth"}.intersection(file)
            found[path.relative_to(results.path)] = {n: file[n][()].tolist() for n in names}
    return found


def scores(results):
    return [(row.query_params, row.status, row.recall, row.accuracy) for row in results.rows]


def logs(results):
    return [(results.path / row.log).read_text() for row in results.rows]


def test_jobs_run_side_by_side_on_hosts_that_are_ranked_apart(run, two_hosts, tmp_path):
    (room := tmp_path / "room").mkdir()
    params = {"meeting": {"room": str(room), "wanted": 2, "copy": [0, 1]}}
    results = run("meeting", params=params, scheduler=two_hosts.address, timeout=60)
    assert sorted((row.host, row.recall) for row in results.rows) == [("east", 1), ("west", 1)]
    assert len(arenas(points_of(results))) == 2


def test_sharded_exact_search_is_exact(run, two_hosts, data, tmp_path):
    np.savez(path := tmp_path / "data.npz", **data)
    results = run(
        "scan,learner,local",
        dataset=path,
        metric="cosine",
        params="scan.stride=1",
        scheduler=two_hosts.address,
        shards=3,
    )
    learner, local, scan = results.rows
    nearest = cdist(data["test"], data["train"], "cosine").argsort()[:, :10]
    answers = [each.get("ids") or each["truth"] for each in stored(results).values()]
    assert answers == [nearest.tolist()] * 2
    assert (scan.recall, scan.host) == (1, "east; west")
    assert "3 shards on 1 x (" in scan.machine
    assert (learner.status, "learns its metric" in learner.reason) == ("skipped", True)
    assert local.reason == "asked on east about 401 rows"


def test_the_shards_of_a_lost_host_move_to_another(run, two_hosts, tmp_path):
    (tmp_path / "west").touch()
    params = {"killer": {"lives": str(tmp_path), "stride": [3, 1]}}
    results = run("killer", params=params, scheduler=two_hosts.address, shards=2)
    assert not (tmp_path / "west").exists()
    assert [(row.host, row.recall == 1) for row in results.rows] == [
        ("east", True),
        ("east", False),
    ]


def test_a_cluster_gives_the_ids_and_scores_of_a_local_run(run, one_host, until):
    there = run("scan", "there", folds=2, scheduler=one_host.address)
    here = run("scan", "here", folds=2)
    assert {row.recall == 1 for row in here.rows} == {True, False}
    assert (stored(there), scores(there)) == (stored(here), scores(here))
    assert there.run.scenarios == here.run.scenarios
    until(lambda: not one_host.jobs())


def test_two_runs_never_share_a_host(run, one_host, tmp_path):
    (room := tmp_path / "room").mkdir()
    options = {"params": {"meeting": {"room": str(room), "copy": [0, 1]}}}
    with ThreadPoolExecutor() as threads:
        runs = threads.map(
            lambda out: run("meeting", out, scheduler=one_host.address, **options), "ab"
        )
        printed = [log for results in runs for log in logs(results)]
    assert printed == ["met 1\nmet 1\n"] * 4


def test_a_shard_that_fails_fails_the_setting(run, one_host):
    results = run("faulty", scheduler=one_host.address, shards=2)
    reasons = {row.query_params["fault"]: row.reason for row in results.rows}
    assert (reasons["raise"], reasons["none"]) == ("ValueError: no luck", "")
    assert "out of range -1 to 600" in reasons["range"]
    assert "SIGABRT" in reasons["crash"]
    assert "annbench: shard 1\n" in logs(results)[0]


def test_ctrl_c_leaves_no_job_behind(one_host, plugin_file, data, tmp_path, until):
    np.savez(path := tmp_path / "data.npz", **data)
    (room := tmp_path / "room").mkdir()
    words = ["run", "--dataset", path, "--algos", "meeting", "--plugin", plugin_file]
    words += ["--param", f"meeting.room={room}", "--param", "meeting.wanted=9"]
    words += ["--scheduler", one_host.address, "--out", tmp_path / "run"]
    with subprocess.Popen(
        [sys.executable, "-m", "annbench", *words],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        until(lambda: any(room.iterdir()))
        command.send_signal(signal.SIGINT)
    assert command.returncode == 130
    until(lambda: not one_host.jobs())


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / ('TEST_WORKER' not in os.environ)", "cannot load scan: ZeroDivisionError"),
        (
            "if 'TEST_WORKER' in os.environ: Scan.requires = ('absent',)",
            "it needs absent, which is not installed",
        ),
        (
            "if 'TEST_WORKER' in os.environ: __import__('platform').python_version = lambda: '2'",
            r"scan differs in python \(2 there, 3",
        ),
    ],
)
def test_a_worker_with_other_software_is_named(run, one_host, plugin_file, tmp_path, code, message):
    (plugin := tmp_path / "other.py").write_text(f"{plugin_file.read_text()}\n{code}\n")
    with pytest.raises(InputError, match=f"the worker tcp://127.0.0.1.*{message}"):
        run("scan", plugins=plugin, scheduler=one_host.address)
    assert not (tmp_path / "run").exists()


def test_the_job_of_a_killed_worker_runs_again(run, one_host, tmp_path):
    (life := tmp_path / "any").touch()
    params = {"killer": {"lives": str(tmp_path)}}
    there = run("killer", "there", params=params, scheduler=one_host.address)
    assert not life.exists()
    here = run("killer", "here", params=params)
    assert (stored(there), scores(there)) == (stored(here), scores(here))


def test_a_scheduler_without_workers_is_an_error(run, cluster, monkeypatch):
    monkeypatch.setattr("annbench.running.executors.cluster.FIRST_WORKER_SECONDS", 0.2)
    cluster.set_workers()
    with pytest.raises(InputError, match="has no workers"):
        run("scan", scheduler=cluster.address)


def test_an_unreachable_scheduler_is_an_error(run, monkeypatch):
    monkeypatch.setattr("annbench.running.executors.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=f"cannot reach a Dask scheduler at {address}"):
            run("scan", scheduler=address)


def test_a_tuning_runs_on_the_cluster(one_host, plugin_file, data, tmp_path):
    options = {"plugins": plugin_file, "out": tmp_path, "progress": False, "budget": 600}
    tuning = annbench.tune(data, "scan,local", recall=0.9, scheduler=one_host.address, **options)
    assert (tuning.choice.algorithm, tuning.choice.query_params) == ("scan", {"stride": 1})
    assert tuning.dropped[0].reason.startswith(("asked on first", "asked on second"))
