import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

import annbench
from annbench.api import commands
from annbench.estimators import NeighborsClassifier

SCRIPT = """
import numpy as np
import annbench

SCALE = 2.0

class Mine(annbench.Algorithm):
    name = "mine"

    def __init__(self, train):
        self.vectors = SCALE * train.vectors

    def search(self, queries, k):
        return ((SCALE * queries[:, None] - self.vectors) ** 2).sum(2).argsort(1)[:, :k]

print("started")
frame = annbench.run(np.random.default_rng(0).normal(size=(200, 3)), Mine, progress=False)
print(frame.status[0], frame.recall[0], frame.attrs["report"])
"""


class Plain(annbench.Algorithm):
    name = "plain"

    def __init__(self, train):
        self.vectors = train.vectors.astype(np.float64)

    def search(self, queries, k):
        return ((queries[:, None] - self.vectors) ** 2).sum(axis=2).argsort(axis=1)[:, :k]


class Angles(Plain):
    name = "angles"
    metrics = ("cosine",)

    def search(self, queries, k):
        return (-queries @ self.vectors.T / np.linalg.norm(self.vectors, axis=1)).argsort()[:, :k]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(commands, "write_reports", lambda results: None)
    return annbench.run


@pytest.fixture
def vectors():
    return np.random.default_rng(0).normal(size=(260, 5))


def test_a_class_in_a_script_without_a_file_or_a_main_guard(tmp_path):
    done = subprocess.run(
        [sys.executable], input=SCRIPT, cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    started, status, recall, report = done.stdout.split()
    assert (started, status, recall) == ("started", "ok", "1.0")
    assert "mine" in (tmp_path / report).read_text()


def test_arrays_of_any_kind_give_scikit_learns_accuracy(run, vectors):
    labels = np.random.default_rng(1).choice(["a", "b", "c"], len(vectors))
    train, test = pd.DataFrame(vectors[:200]), np.asfortranarray(vectors[200:])
    frame = run(
        train,
        [Plain, Angles],
        queries=test,
        labels=labels[:200],
        query_labels=labels[200:],
        k=4,
        ties="lowest-label",
    )
    assert list(frame.metric) == ["cosine", "euclidean"]
    for row in frame.itertuples():
        model = KNeighborsClassifier(4, metric=row.metric).fit(vectors[:200], labels[:200])
        assert (row.recall, row.accuracy) == (1, pytest.approx(model.score(test, labels[200:])))
    assert Path(frame.attrs["folder"], "results.csv").exists()


def test_an_algorithm_is_skipped_under_a_metric_that_it_or_the_data_cannot_take(run, vectors):
    assert "no euclidean metric" in run(vectors, Angles, metric="euclidean").reason[0]
    unlabelled = run({"train": vectors, "metric": "ip"}, [Plain, Angles])
    assert unlabelled.status.tolist() == ["skipped"] * 2
    vectors[3] = 0
    assert "zero vectors" in run(vectors, Angles, labels=np.arange(260) % 2).reason[0]


def test_recall_ignores_scale_and_duplicates(run, vectors):
    class Coarse(Plain):
        name = "coarse"

        def search(self, queries, k):
            return super().search(queries, 2 * k)[:, ::2]

    recalls = {run(vectors * scale, Coarse).recall[0] for scale in (1e-6, 1, 1e6)}
    assert recalls == {0.5}
    assert run(vectors[np.arange(260) % 7], Plain).recall[0] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"algos": dict}, "not a subclass"),
        ({"train_sise": 5}, "did you mean 'train_size'"),
        ({"params": {"plain": {"depth": 1}}}, "unknown plain parameter"),
        ({"params": {"depth": 1}}, "with its algorithm"),
        ({"queries": np.ones((3, 4))}, "dimensions"),
        ({"labels": [0, 1]}, "labels"),
        ({"dataset": "digits", "labels": [0, 1]}, "go with training vectors"),
    ],
)
def test_bad_arguments_raise_before_anything_is_written(run, vectors, arguments, message):
    with pytest.raises(annbench.InputError, match=message):
        run(**{"dataset": vectors, "algos": Plain} | arguments)
    assert not list(Path().iterdir())


def test_the_verdict_counts_queries_that_are_training_rows(vectors, tmp_path):
    labels = np.random.default_rng(1).integers(2, size=260)
    train, train_labels = np.repeat(vectors[:200], 20, axis=0), np.repeat(labels[:200], 20)
    given = {"labels": train_labels, "queries": vectors[100:], "query_labels": labels[100:]}
    annbench.run(train, Plain, out=tmp_path, **given)
    fresh = KNeighborsClassifier(10).fit(train, train_labels).score(vectors[200:], labels[200:])
    assert (
        f"100 of 160 queries are also training rows; without them the accuracy is {fresh:.4f}"
    ) in (tmp_path / "report.md").read_text()


def test_accuracy_stands_beside_the_majority_class(tmp_path):
    noise, labels = np.random.default_rng(0).normal(size=(1500, 3)), np.arange(1500) % 50 == 0
    given = {"labels": labels[:1000], "queries": noise[1000:], "query_labels": labels[1000:]}
    frame = annbench.run(noise[:1000], Plain, k=1, out=tmp_path, **given)
    votes = KNeighborsClassifier(1).fit(noise[:1000], labels[:1000]).predict(noise[1000:])
    assert frame.balanced_accuracy[0] == pytest.approx(
        balanced_accuracy_score(labels[1000:], votes)
    )
    report = (tmp_path / "report.md").read_text()
    assert "no better than always answering the majority class, which scores 0.9800" in report


def test_a_run_and_the_estimator_break_a_tied_vote_alike(run):
    random = np.random.default_rng(0)
    rows = random.normal(size=(900, 4)) * [1, 50, 50, 50]
    labels = rows[:, 0] + random.normal(size=900) > 0
    given = {"labels": labels[:500], "queries": rows[500:], "query_labels": labels[500:]}
    frame = run(rows[:500], "weighted-knn", k=2, params="weighted-knn.rule=gradient", **given)
    model = NeighborsClassifier(2, algorithm="weighted-knn").fit(rows[:500], labels[:500])
    assert frame.accuracy[0] == model.score(rows[500:], labels[500:])


def test_max_recall_gives_no_verdict_above_it(tmp_path):
    annbench.run("digits", "kd-tree,brute-force", max_recall=0.97, queries=50, out=tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert "No verdict at recall 0.99" in report
    assert "Fastest at recall 0.9" in report
