import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from annbench import InputError
from annbench.results import Answer, Job, Machine, RunWriter, read_results
from annbench.scoring import Reference

STORED = Path(__file__).with_name("format-1")
JOB = Job("key", "tree", "euclidean", {"leaf": 8}, versions={"tree": "1"})
SWEEP = [{"checks": 1}, {"checks": 2}]
IDS = np.arange(20, dtype=np.int32).reshape(2, 10)


@pytest.fixture
def run():
    stored = read_results(STORED).run
    return replace(stored, format_version=2, scenarios=[replace(stored.scenarios[0], key="key")])


def answer(params, fold):
    distances = 1.0 + (np.arange(10) >= [[10], [4 + 4 * fold]])
    passes, latencies = np.array([1, 2, 4]) * (1 + fold), [0.001 * (1 + fold)] * 3
    return Answer(params, fold, IDS, distances, 1 + fold, passes, latencies, index_bytes=100)


def fill(path, run, job=JOB, sweep=SWEEP, radius=1.0):
    with RunWriter(path, run) as writer:
        writer.plan([job])
        stored = [(each.query_params, each.fold) for each in writer.answers(job, sweep)]
        missing = [
            (params, fold) for fold in (0, 1) for params in sweep if (params, fold) not in stored
        ]
        for fold in (0, 1):
            writer.save_reference(job, fold, Reference(IDS, radius=np.full(2, radius)))
        for params, fold in missing:
            writer.save(job, answer(params, fold))
        writer.finish(job)
        return missing, writer.write_results()


def test_scores_are_derived_from_the_stored_distances(tmp_path, run):
    assert fill(tmp_path, run)[1].rows[0].recall == 0.8
    assert fill(tmp_path, run, radius=2.0)[0] == []
    assert read_results(tmp_path).rows[0].recall == 1


def test_a_folder_of_format_1_opens_whole_and_folds_are_averaged():
    """The stored folder is never regenerated: every release must read these bytes."""
    results = read_results(STORED)
    skipped, row, timed_out = results.rows
    assert (skipped.status, skipped.reason, skipped.recall) == ("skipped", "needs torch", None)
    assert (timed_out.status, timed_out.query_params) == ("timeout", {"checks": 2})
    assert (row.recall, row.accuracy, row.tail_recall) == pytest.approx((0.8, 0.75, 0.25))
    assert (row.build_seconds, row.query_seconds, row.index_bytes) == (1.5, 3, 101)
    assert (row.qps_low, row.qps, row.qps_high) == pytest.approx((2 / 6, 2 / 3, 2 / 1.5))
    assert (row.latency_p50_ms, row.peak_bytes) == (1.5, None)
    assert (row.host, row.versions, row.build_params) == ("here", {"tree": "1"}, {"leaf": 8})
    assert results.scenarios[0].exact_accuracy("euclidean") == 0.5


def test_added_fields_are_ignored_and_a_later_format_is_refused(tmp_path):
    path = shutil.copytree(STORED, tmp_path / "run") / "run.json"
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"novelty": 1}))
    assert len(read_results(path.parent).rows) == 3
    path.write_text(json.dumps(stored | {"format_version": 3}))
    with pytest.raises(InputError, match="format version 3"):
        read_results(path.parent)


def test_the_spreadsheet_leaves_empty_what_does_not_apply(tmp_path, run):
    _, results = fill(tmp_path, run)
    table = pd.read_csv(tmp_path / "results.csv")
    assert table.peak_bytes.isna().all()
    assert [json.loads(text) for text in table.query_params] == SWEEP
    assert table.recall.tolist() == results.frame().recall.tolist() == [0.8, 0.8]


def test_only_missing_damaged_or_outdated_answers_are_measured_again(tmp_path, run):
    assert len(fill(tmp_path, run)[0]) == 4
    assert fill(tmp_path, run)[0] == []
    cut, flipped, *_ = sorted(tmp_path.glob("jobs/*/*.h5"))
    cut.write_bytes(cut.read_bytes()[:500])
    ids = np.arange(20, dtype=np.int32).tobytes()
    flipped.write_bytes(flipped.read_bytes().replace(ids, ids[::-1]))
    assert len(read_results(tmp_path).unfinished_jobs) == 1
    assert len(fill(tmp_path, run)[0]) == 2
    missing, results = fill(tmp_path, run, replace(JOB, versions={"tree": "2"}), sweep=[{}])
    assert len(missing) == 2
    marked = [(row.versions["tree"], row.outdated) for row in results.rows]
    assert marked == [("2", False), ("1", True), ("1", True)]


def test_a_skip_gives_way_once_the_algorithm_runs(tmp_path, run):
    with RunWriter(tmp_path, run) as writer:
        writer.fail(Job("key", "tree", "cosine", planned=False), {}, "skipped", "needs a library")
    assert [row.status for row in fill(tmp_path, run)[1].rows] == ["ok", "ok"]


def test_a_full_disk_loses_nothing(tmp_path, run, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    fill(tmp_path, run)
    before = {path: path.read_bytes() for path in tmp_path.glob("jobs/*/*")}
    with RunWriter(tmp_path, run) as writer:
        monkeypatch.setattr(os, "fsync", full)
        with pytest.raises(InputError, match="No space left"):
            writer.save(JOB, replace(answer(SWEEP[0], 0), build_seconds=9))
    assert {path: path.read_bytes() for path in tmp_path.glob("jobs/*/*")} == before


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"data_hash": "ff"}, "data"),
        ({"k": 5}, r"k \(10 there, 5 now\)"),
        ({"options": {"shards": 2}}, "shards"),
        ({"machine": Machine("here", "Other CPU", 2, 8, "Linux x86_64")}, "Other CPU"),
    ],
)
def test_other_conditions_are_refused_by_name(tmp_path, run, change, named):
    fill(tmp_path, run)
    with pytest.raises(InputError, match=named):
        if "data_hash" in change or "k" in change:
            change = {"scenarios": [replace(run.scenarios[0], key="other", **change)]}
        fill(tmp_path, replace(run, **change))


@pytest.mark.parametrize("name", ["thesis.tex", "run.json", "results.csv", ".hidden"])
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, run, name):
    (tmp_path / name).write_text("{}")
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(InputError):
            fill(path, run)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_there_is_one_writer_and_the_next_clears_its_leavings(tmp_path, run):
    (leaving := tmp_path / ".annbench-123.partial").touch()
    with RunWriter(tmp_path, run), pytest.raises(InputError, match="another run"):
        fill(tmp_path, run)
    assert not leaving.exists()
    assert len(fill(tmp_path, run)[1].rows) == 2


def test_a_folder_of_format_1_is_not_continued_and_not_touched(tmp_path, run):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    before = contents()
    with pytest.raises(InputError, match="choose another --out"):
        fill(tmp_path, run)
    assert contents() == before


def test_a_stored_folder_of_format_2_opens_with_its_scores():
    rows = read_results(STORED.with_name("format-2")).rows
    found = [(row.algorithm, row.k, round(row.recall, 4), round(row.accuracy, 4)) for row in rows]
    assert found == [
        ("brute-force", 1, 1.0, 0.6667),
        ("kmeans-tree", 1, 0.9167, 0.6667),
        ("brute-force", 3, 1.0, 0.7333),
        ("kmeans-tree", 3, 0.8722, 0.7),
    ]
