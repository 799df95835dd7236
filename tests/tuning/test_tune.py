"""Whole tunings, with real workers. Budgets are ample: a tuning ends when it has nothing to try."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors
from typer.testing import CliRunner

import annbench
from annbench.cli import make_app
from annbench.plugin.registry import load_registry
from annbench.results import read_results

DIALS = Path(__file__).with_name("dials.py")
AMPLE = 600


@pytest.fixture(autouse=True)
def elsewhere(tmp_path_factory, monkeypatch):
    """The printed code saves its index in the working folder."""
    monkeypatch.chdir(tmp_path_factory.mktemp("working"))


@pytest.fixture(scope="module")
def arrays():
    vectors = np.random.default_rng(0).normal(size=(1400, 4)).astype(np.float32)
    labels = (vectors[:, 0] > 0).astype(int)
    train, test = slice(400), slice(400, None)
    return {
        "train": vectors[train],
        "test": vectors[test],
        "train_labels": labels[train],
        "test_labels": labels[test],
    }


@pytest.fixture
def tune(arrays, tmp_path):
    def call(algos, dataset=arrays, **options):
        defaults = {"budget": AMPLE, "plugins": DIALS, "out": tmp_path, "progress": False}
        return annbench.tune(dataset, algos, **defaults | options)

    return call


@pytest.fixture
def command(arrays, tmp_path, monkeypatch):
    """The command, on a file with an awkward name that is given relative to where it runs."""
    monkeypatch.chdir(tmp_path)
    np.savez(name := 'it\'s "a" \\set\n#.npz', **arrays)

    def call(*words):
        fixed = ["--dataset", name, "--plugin", str(DIALS), "--budget", str(AMPLE), "--out", "out"]
        done = CliRunner().invoke(make_app(), ["tune", *fixed, *words], catch_exceptions=False)
        return done, json.loads(Path("out/choice.json").read_text())

    return call


def recall_of(ids, arrays):
    truth = NearestNeighbors(n_neighbors=10).fit(arrays["train"]).kneighbors(arrays["test"])[1]
    return (ids[:, :, None] == truth[:, None]).any(axis=1).mean()


def outcomes(tuning):
    return {each.algorithm: (each.why, each.reason) for each in tuning.dropped}


@pytest.mark.parametrize("algorithm", ["built-in", "awkward"])
def test_the_printed_python_runs_and_reaches_the_recall(command, arrays, tmp_path, algorithm):
    awkward = next(name for name in load_registry([DIALS]).algorithms if "\n" in name)
    name = awkward if algorithm == "awkward" else "kmeans-tree"
    done, choice = command("--algos", name, "--recall", "0.8")
    assert done.exit_code == 0
    assert "\x1b" not in done.output
    assert choice["algorithm"] == name
    assert choice["recall_interval"][0] < choice["confirmed_recall"] <= 1
    assert choice["qps"] > 0
    code = done.stdout[done.stdout.index("import annbench") :]
    assert code == choice["python"]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    script = f"{code}import numpy; numpy.save('ids', ids)"
    subprocess.run([sys.executable, "-c", script], cwd=elsewhere, check=True)
    recall = recall_of(np.load(elsewhere / "ids.npy"), arrays)
    assert recall >= 0.8
    assert recall == pytest.approx(choice["confirmed_recall"], abs=0.02)


def test_it_bisects_drops_the_hopeless_and_outlives_a_crash(tune, arrays):
    tuning = tune("crashes,sluggish,capped,part", recall=0.6)
    assert tuning.choice.algorithm == "part"
    assert 60 <= tuning.choice.query_params["percent"] <= 67
    assert tuning.choice.queries == 500
    found = outcomes(tuning)
    assert found["crashes"] == ("failed", "it crashed (SIGABRT)")
    assert found["capped"] == ("short", "it did not reach the target on a sample")
    assert found["sluggish"][0] == "slower"
    names = {"vectors": arrays["train"], "queries": arrays["test"], "labels": None}
    exec(tuning.python, names)
    assert recall_of(names["ids"], arrays) >= 0.6


def test_it_says_when_brute_force_is_the_answer(command):
    done, choice = command("--algos", "capped,brute-force", "--recall", "1")
    assert (choice["algorithm"], choice["confirmed_recall"]) == ("brute-force", 1)
    assert "Brute force is the right answer" in done.stdout


def test_it_says_when_nothing_meets_the_target_and_leaves_no_stale_choice(command):
    assert command("--algos", "capped", "--recall", "0.2")[1]["algorithm"] == "capped"
    done, choice = command("--algos", "capped", "--recall", "0.9")
    assert done.exit_code == 1
    assert "Nothing meets the target of recall 0.9" in done.stdout
    assert "The nearest is capped, at recall 0.4" in done.stdout
    assert "import annbench" not in done.stdout
    assert choice["algorithm"] is choice["qps"] is None


def test_an_accuracy_needs_less_than_that_recall(tune):
    tuning = tune("part,capped", accuracy=0.8, objective="latency")
    assert "short" not in dict(outcomes(tuning).values())
    choice = tuning.choice
    assert choice.confirmed_accuracy >= 0.8 > choice.confirmed_recall
    assert choice.latency_p50_ms > 0


def test_limits_on_build_time_and_index_size(tune):
    slow = tune("slow-build", max_build_seconds=0.1)
    assert outcomes(slow) == {"slow-build": ("over a limit", "its build takes over 0.1 s")}
    bulky = tune("bulky", max_index_size="20MB")
    assert bulky.choice is None
    assert re.fullmatch(r"it needs 3\d\.\d MB to serve", outcomes(bulky)["bulky"][1])
    assert tune("bulky", max_index_size="60MB", max_build_seconds=60).choice


def test_the_budget_ends_an_algorithm_that_hangs(tune):
    tuning = tune("hangs", budget=2)
    assert tuning.choice is None
    assert outcomes(tuning)["hangs"][0] == "no time"


def test_a_class_from_the_callers_code_on_more_rows_than_a_probe_has(tune):
    class Tree(annbench.Algorithm):
        name = "tree"
        exact = True
        build_grid = {"leaf_size": (8, 32)}

        def __init__(self, train, leaf_size):
            from scipy.spatial import KDTree

            self.tree = KDTree(train.vectors, leaf_size)

        def search(self, queries, k):
            return self.tree.query(queries, k)[1]

    vectors = np.random.default_rng(0).normal(size=(3000, 3))
    tuning = tune(Tree, vectors[100:], queries=vectors[:100])
    assert tuning.choice.exact
    names = {"Tree": Tree, "vectors": vectors, "queries": vectors[:5]}
    exec(tuning.python, names)
    assert names["ids"][:, 0].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recall": 95}, "recall must be above 0, up to 1"),
        ({"accuracy": 0}, "accuracy must be above 0"),
        ({"recall": 0.9, "accuracy": 0.9}, "not both"),
        ({"budget": float("nan")}, "budget must be"),
        ({"max_build_seconds": 0}, "max-build-seconds must be"),
        ({"max_index_size": "big"}, "max-index-size must be"),
        ({"objective": "latncy"}, "did you mean 'latency'"),
        ({"budgt": 5}, "did you mean 'budget'"),
        ({"folds": 3}, "no --folds"),
        ({"queries": 5}, "at least 20 queries"),
        ({"dataset": np.eye(200), "accuracy": 0.9}, "has no labels"),
    ],
)
def test_bad_input(tune, options, message):
    with pytest.raises(annbench.InputError, match=message):
        tune("scan", **options)


def test_anothers_file_is_not_overwritten(tune, tmp_path):
    (theirs := tmp_path / "choice.json").write_text('{"mine": 1}')
    for out in (tmp_path, theirs):
        with pytest.raises(annbench.InputError, match=r"not written by annbench|cannot write"):
            tune("scan", out=out)
    assert theirs.read_text() == '{"mine": 1}'


@pytest.mark.parametrize("options", [{}, {"drop_invalid": True}, {"standardize": True}])
def test_the_code_for_a_file_without_queries_indexes_all_its_rows(tune, arrays, tmp_path, options):
    rows = arrays["train"].copy()
    rows[1] = np.nan if "drop_invalid" in options else rows[1]
    np.save(path := tmp_path / "rows.npy", rows)
    exec(tune("scan", path, **options).python, names := {})
    valid = np.flatnonzero(np.isfinite(rows[:, 0]))
    assert len(names["index"]) == len(valid)
    assert names["ids"][:, 0].tolist() == valid[:10].tolist()
    assert names["index"].search(rows[-1:], 1).item() == valid[-1]


def test_the_size_limit_counts_the_rows_that_an_index_keeps(tune):
    rows = np.random.default_rng(0).random((1000, 1000), np.float32)
    assert (
        outcomes(tune("scan", rows, queries=20, max_index_size="2MB"))["scan"][0] == "over a limit"
    )


def test_a_smaller_build_is_tried_and_the_limit_is_named(command):
    done, choice = command("--algos", "shrinks", "--max-index-size", "20MB")
    assert choice["build_params"] == {"ballast": False}
    assert "A limit may have decided this: it ruled out builds of shrinks" in done.stdout


def test_only_what_a_plugin_declares_is_exact(tune):
    for name, params, exact in [
        ("graph", "graph.beam=256", False),
        ("kd-tree", "kd-tree.checks=none", True),
    ]:
        choice = tune(name, params=params).choice
        assert (choice.confirmed_recall, choice.exact) == (1, exact)


def test_compiling_is_outside_the_budget(tune):
    assert tune("compiles", budget=10).choice


def test_a_tuning_has_a_run_folder_that_resumes(tune, tmp_path):
    first = tune("part,capped,crashes", recall=0.6)
    rows = {row.algorithm: row for row in read_results(tmp_path).rows}
    assert (rows["part"].qps, rows["capped"].status) == (first.choice.qps, "skipped")
    assert "Fatal Python error" in (tmp_path / rows["crashes"].log).read_text()
    assert "Choice for throughput at recall 0.6: part" in (tmp_path / "report.md").read_text()
    resumed = tune("part,capped,crashes", recall=0.6)
    assert (resumed.choice, outcomes(resumed)) == (first.choice, outcomes(first))
    assert tune("part", recall=0.6, again=True).choice.qps != first.choice.qps


def test_a_folder_with_other_files_still_gets_the_choice(tune, tmp_path):
    (tmp_path / "report.md").write_text("mine")
    tuning = tune("scan")
    assert (tuning.path.parent, tuning.folder.parent) == (tmp_path, tmp_path)
    assert (tmp_path / "report.md").read_text() == "mine"


def test_an_index_in_shards_is_tuned(tune):
    assert tune("part,scan", recall=0.6, shards=2).choice.confirmed_recall >= 0.6
