import csv
import os
import subprocess
import sys

import pytest

from annbench.cli import main
from annbench.plugin.registry import Registered

TINY = "make_classification:n_samples=200,n_features=5"


@pytest.fixture
def annbench(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["annbench", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def without_peers(monkeypatch):
    def missing(entry):
        return list(entry.algorithm.requires) if "peers" in entry.algorithm.groups else []

    monkeypatch.setattr(Registered, "missing", property(missing))


def test_a_run_prints_results_and_exits_1_if_a_job_failed(annbench, tmp_path, without_peers):
    (tmp_path / "broken.py").write_text("1 / 0")
    words = f"--algos sklearn,peers --dataset {TINY} -k 5 --param sklearn.algorithm=brute".split()
    status, out, err = annbench("run", *words, "--plugin", "broken.py")
    (table,) = tmp_path.glob("reports/make_classification-*/results.csv")
    broken, baseline = csv.DictReader(table.read_text().splitlines())
    assert (status, broken["status"], baseline["status"]) == (1, "failed", "ok")
    assert (baseline["k"], baseline["recall"]) == ("5", "1.0")
    assert baseline["build_params"] == '{"algorithm": "brute"}'
    assert "sklearn" in out
    assert "jobs" in err
    (hint,) = [line for line in err.splitlines() if "hnswlib" in line]
    assert {"hnswlib", "faiss-cpu"} <= set(hint.partition("pip install")[2].split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--algos sklern", "did you mean 'sklearn'"),
        ("--algos peers", "pip install"),
        ("--algos sklearn --param sklearn.algoritm=brute", "did you mean 'algorithm'"),
        ("--algos sklearn --param sklern.algorithm=brute", "did you mean 'sklearn'"),
        ("--algos sklearn --param kd-tree.leaf_size=4", "not among"),
        ("--algos sklearn --memory-limit plenty", "500MB"),
        ("--algos sklearn --shards 0", "shards must be"),
        ("--algos sklearn --scheduler nowhere", "such as tcp://HOST:8786"),
        ("--algos sklearn -k 0", "k must be"),
        ("--algos sklearn -k 1000", "training rows"),
        ("--algos all -k 1000", "training rows"),
        ("--algos all --dataset digit", "did you mean 'digits'"),
        ("--algos sklearn --plugin absent.py", "absent.py"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(
    annbench, tmp_path, without_peers, words, message
):
    status, out, err = annbench(
        "run", *["--dataset", TINY] * ("--dataset" not in words), *words.split()
    )
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


def test_a_cluster_without_dask_says_what_to_install(annbench, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = annbench(
        "run", "--algos", "sklearn", "--dataset", TINY, "--scheduler", "127.0.0.1:1"
    )
    assert (status, "pip install distributed" in err) == (2, True)


def test_a_folder_that_is_not_ours_is_left_alone(annbench, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    status, _, err = annbench("run", "--algos", "sklearn", "--dataset", TINY, "--out", ".")
    assert status == 2
    assert "not an annbench run folder" in err
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("results.csv", "mine")]


def test_list_shows_packages_parameters_sets_and_faults(annbench, tmp_path):
    (tmp_path / "broken.py").write_text("raise ValueError('\\x1b[2J')")
    status, out, _ = annbench("list", "--all", "--plugin", "broken.py")
    assert status == 0
    for expected in ("sklearn  (annbench 0.", "algorithm=auto", "mnist", "broken.py", r"\x1b[2J"):
        assert expected in out


def test_help_loads_no_numpy():
    command = [sys.executable, "-m", "annbench", "run", "--help"]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "typer" in done.stderr
    assert "numpy" not in done.stderr


def test_only_run_offers_folds(annbench):
    assert "--folds" in annbench("run", "--help")[1]
    assert "--folds" not in annbench("tune", "--help")[1]
    assert "splits the queries itself" in annbench("tune", "--dataset", TINY, "--folds", "3")[2]
