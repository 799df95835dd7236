"""What sharding does without Dask: the merge, and scoring rows that stay in their file."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from annbench import arrays
from annbench.cluster.shards import merge, split
from annbench.data_options import DataOptions
from annbench.datasets import load_lazily
from annbench.scoring import Scorer, content_hash, distances, true_distances


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip"])
@pytest.mark.parametrize("shards", [1, 4, 120])
def test_merging_exact_shards_is_exact(data, metric, shards):
    train, test = data["train"], data["test"]
    costs = -test.astype(float) @ train.T if metric == "ip" else cdist(test, train, metric)
    ranges, answers = split(len(train), shards), []
    for rows in ranges:
        ids = costs[:, rows].argsort()[:, 9::-1]  # a shard's own order is not trusted
        answers.append((ids, true_distances(train[rows], test, ids, metric)))
    assert [row for rows in ranges for row in rows] == list(range(len(train)))
    assert merge(answers, ranges).tolist() == costs.argsort()[:, :10].tolist()


def test_a_missing_answer_stays_missing_and_comes_last():
    first = np.array([[-1, -1]]), np.array([[np.inf, np.inf]])
    second = np.array([[-1, 3]]), np.array([[np.inf, 9.0]])
    assert merge([second, first], [range(5, 10), range(5)]).tolist() == [[8, -1]]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip"])
def test_rows_in_a_file_score_as_rows_in_memory(data, tmp_path, monkeypatch, metric):
    monkeypatch.setattr(arrays, "BLOCK_VALUES", 500)
    monkeypatch.setattr(distances, "FETCHED_VALUES", 500)
    np.save(path := tmp_path / "rows.npy", data["train"].astype(float))
    [held_out] = load_lazily(path, DataOptions(standardize=True))
    stored, loaded = held_out.with_queries_read(), held_out.read()
    assert content_hash(stored.train) == content_hash(loaded.train)
    answer = cdist(loaded.test, loaded.train).argsort()[:, 4:14]
    answer[::3, 2] = -1
    hits = [Scorer(fold, metric, 10).mark(answer).hits.tolist() for fold in (stored, loaded)]
    assert hits[0] == hits[1]
    assert len(set(hits[0])) > 1
