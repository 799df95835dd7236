"""Whole runs under filters, updates and clients."""

import time

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, save_npz
from scipy.spatial.distance import cdist

import annbench

ROWS = np.random.default_rng(0).normal(size=(640, 8)).astype(np.float32)


class Scan(annbench.Algorithm):
    name = "scan"

    def __init__(self, train):
        self.rows = train.vectors

    def search(self, queries, k):
        return cdist(queries, self.rows).argsort()[:, :k]


class Heedless(Scan):
    name = "heedless"

    def search_filtered(self, queries, k, filter):
        return self.search(queries, k)

    def insert(self, train, rows):
        return True

    def delete(self, train, rows):
        return True


class Stalling(Scan):
    name = "stalling"

    def search(self, queries, k):
        if (phase := time.monotonic() % 1) < 0.05:
            time.sleep(0.05 - phase)
        return super().search(queries, k)


@pytest.fixture
def run(tmp_path):
    def results(*algos, dataset=ROWS[40:], **options):
        options = {"queries": ROWS[:40], "out": tmp_path / "run"} | options
        return annbench.run(dataset, algos, progress=False, **options)

    return results


def test_a_plugin_that_ignores_the_filter_scores_what_it_deserves(run, tmp_path):
    tenants = np.arange(640) % 4
    table = pd.DataFrame({"v": list(ROWS), "tenant": [f"t{each}" for each in tenants]})
    table[40:].to_parquet(rows := tmp_path / "rows.parquet")
    table[:40].to_parquet(queries := tmp_path / "asked.parquet")
    found = run(
        Heedless,
        Scan,
        "brute-force",
        dataset=rows,
        queries=None,
        query_file=queries,
        filter="tenant",
    )
    best = found.groupby("algorithm").recall.max()
    deserved = (
        tenants[40:][cdist(ROWS[:40], ROWS[40:]).argsort()[:, :10]] == tenants[:40, None]
    ).mean()
    assert best.to_dict() == pytest.approx(
        {"heedless": deserved, "scan": 1, "brute-force": 1}, 2e-3
    )
    fetched = found[found.algorithm == "scan"]
    assert fetched.short_answers.max() > 0.9
    assert fetched.method.str.contains("over-fetched").all()


@pytest.mark.parametrize("pattern", ["sliding", "churn", "drift"])
def test_each_step_has_its_own_truth(run, pattern):
    found = run(Heedless, Scan, "brute-force", updates=pattern).dropna(subset="step")
    by_step = found.pivot(index="step", columns="algorithm", values="recall")
    assert len(by_step) == 11
    assert (by_step[["scan", "brute-force"]] == 1).all(axis=None)
    assert by_step.heedless.iloc[0] == 1 > 0.6 > by_step.heedless.iloc[-1]
    assert "rebuilt" in found[found.algorithm == "scan"].method.iloc[-1]


RUNBOOK = """
any:
  max_pts: 600
  1: {operation: insert, start: 0, end: 400}
  2: {operation: search}
  3: {operation: delete, start: 0, end: 200}
  4: {operation: replace, tags_start: 200, tags_end: 300, ids_start: 500, ids_end: 600}
  5: {operation: search}
"""


def test_a_runbook_and_resuming_it(run, tmp_path):
    (book := tmp_path / "book.yaml").write_text(RUNBOOK)
    first = run("brute-force", updates=book).dropna(subset="step")
    assert first.recall.tolist() == [1, 1]
    max((tmp_path / "run" / "jobs").glob("*/*.h5")).unlink()
    second, third = (run("brute-force", updates=book).dropna(subset="step") for _ in range(2))
    assert second.recall.tolist() == [1, 1]
    assert third.qps.tolist() == second.qps.tolist()


def test_a_stall_shows_in_the_p99_under_load(run):
    """At worst, a busy machine adds to it."""
    assert run(Stalling, clients=2).latency_p99_ms.item() > 20


@pytest.mark.parametrize(
    "options",
    [
        {"shards": 2, "selectivity": 0.5},
        {"shards": 2, "clients": 2},
        {"folds": 2, "updates": "churn"},
    ],
)
def test_what_cannot_go_together_is_refused_in_a_line(run, options):
    with pytest.raises(annbench.InputError, match=r"^[^\n]*--(shards|folds)[^\n]*$"):
        run(Scan, **options)


@pytest.mark.parametrize(
    ("filtered", "finding"), [(True, "own agrees"), (False, "own is wrong for 40 of 40")]
)
def test_big_anns_truth_is_checked_under_its_tags(tmp_path, capsys, filtered, finding):
    tags = np.arange(640) % 4
    for name, part in {"rows": slice(40, None), "queries": slice(40)}.items():
        np.save(tmp_path / f"{name}.npy", ROWS[part])
        save_npz(tmp_path / f"{name}-tags.npz", csr_array(np.eye(4)[tags[part]]))
    passes = (tags[:40, None] == tags[40:]) | (not filtered)
    np.save(tmp_path / "truth.npy", np.where(passes, cdist(ROWS[:40], ROWS[40:]), np.inf).argsort())
    annbench.run(
        tmp_path / "rows.npy",
        Scan,
        query_file=tmp_path / "queries.npy",
        tag_file=tmp_path / "rows-tags.npz",
        query_tag_file=tmp_path / "queries-tags.npz",
        truth_file=tmp_path / "truth.npy",
        out=tmp_path / "run",
    )
    assert finding in capsys.readouterr().err
