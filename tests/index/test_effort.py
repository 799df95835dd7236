"""The effort of a search that names none: the one that was tuned, or one that follows the rows."""

import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import annbench

RANDOM = np.random.default_rng(0)
CENTRES = RANDOM.normal(size=(220, 64))


def around(first, stop, count):
    centres = CENTRES[RANDOM.integers(first, stop, count)]
    return (centres + RANDOM.normal(size=(count, 64))).astype(np.float32)


TOPICS = around(0, 100, 20_000)


def recall(index, queries, rows, first_id=0):
    truth = first_id + cdist(queries, rows).argsort()[:, :10]
    return np.mean([np.isin(*pair) for pair in zip(truth, index.search(queries), strict=True)])


@pytest.mark.parametrize(
    ("compact", "scale", "at_once"), [(False, 1, 1600), (False, 1, 1), (True, 0.01, 1600)]
)
def test_rows_on_new_topics_are_found(compact, scale, at_once):
    index = annbench.build("kmeans-tree", TOPICS, compact=compact)
    new = scale * around(100, 120, 1600)
    for start in range(0, 1600, at_once):
        index.add(new[start : start + at_once])
    index.merge()
    assert recall(index, scale * around(100, 120, 200), np.vstack([TOPICS, new])) > 0.9
    assert index.describe()["checks"] < 600


def test_so_are_those_of_a_whole_turnover():
    index = annbench.build("kmeans-tree", TOPICS)
    batches = [around(first, first + 10, 2000) for first in range(120, 220, 10)]
    for step, batch in enumerate(batches):
        index.remove(np.arange(2000) + 2000 * step)
        index.add(batch)
    assert recall(index, around(120, 220, 300), np.vstack(batches), first_id=20_000) > 0.9


def test_no_compact_build_settles_for_a_full_scan():
    for seed in range(10):
        index = annbench.build("kmeans-tree", TOPICS, compact=True, seed=seed)
        assert index.describe()["checks"] < 1000


def test_query_parameters_stay_with_the_index(tmp_path):
    rows = RANDOM.normal(size=(3000, 32))
    plain = annbench.build("kmeans-tree", rows)
    wanted = plain.search(rows, checks=40).tolist()
    index = annbench.build("kmeans-tree", rows, query_params={"checks": 40})
    index.save(tmp_path)
    for each in (index, annbench.load_index(tmp_path), pickle.loads(pickle.dumps(index))):
        assert each.search(rows).tolist() == wanted
        assert each.search(rows, checks=None).tolist() == plain.search(rows).tolist() != wanted
    with pytest.raises(annbench.InputError, match="did you mean 'checks'"):
        annbench.build("kmeans-tree", rows, query_params={"check": 40})
