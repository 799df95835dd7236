"""Shards on this machine, which need no Dask."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from annbench import InputError
from annbench._util import arrays
from annbench.datasets import load_lazily, metric_named
from annbench.kernels import distances
from annbench.options import DataOptions
from annbench.scoring import content_hash, references_for
from annbench.scoring.answers import merged


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip"])
def test_exact_shards_are_exact(run, metric):
    rows = run("scan", metric=metric, k=[1, 10], params="scan.stride=1", shards=3, folds=2).rows
    assert [(row.k, row.recall) for row in rows] == [(1, 1), (10, 1)]
    assert rows[0].machine.startswith("3 shards on 1 x (")


def test_a_missing_answer_stays_missing_and_comes_last():
    first = np.array([[-1, -1]]), np.array([[np.inf, np.inf]])
    second = np.array([[-1, 3]]), np.array([[np.inf, 9.0]])
    assert merged([second, first], [5, 0], 2)[0].tolist() == [[8, -1]]


@pytest.mark.parametrize("metric", [*map(metric_named, ["euclidean", "cosine", "ip"])], ids=str)
def test_rows_in_a_file_score_as_rows_in_memory(data, tmp_path, monkeypatch, metric):
    monkeypatch.setattr(arrays, "BLOCK_VALUES", 500)
    monkeypatch.setattr(distances, "_FETCHED_VALUES", 500)
    np.save(path := tmp_path / "rows.npy", data["train"].astype(float))
    [stored] = load_lazily(path, DataOptions(standardize=True))
    loaded = stored.read()
    assert content_hash(stored.train) == content_hash(loaded.train)
    ids = cdist(loaded.test, loaded.train).argsort()[:, 4:14]
    ids[::3, 2] = -1
    lazy, eager = (
        references_for(fold, metric, ids, [ids.shape[1]], "nearest", 1)[0]
        for fold in (stored, loaded)
    )
    np.testing.assert_array_equal(
        [lazy.distances.T, [lazy.radius] * 10], [eager.distances.T, [eager.radius] * 10]
    )


def test_shards_need_k_rows_each_and_a_folder_of_their_own(run):
    with pytest.raises(InputError, match="--shards can be 120 at most"):
        run("scan", shards=121)
    run("learner", shards=2)
    with pytest.raises(InputError, match=r"shards \(2 there, None now\)"):
        run("learner")
