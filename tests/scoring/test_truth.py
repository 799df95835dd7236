import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from annbench._util import cache_entries
from annbench.datasets import load_lazily, metric_named
from annbench.scoring import find_truth, truth
from annbench.scoring.audit import audit

EUCLIDEAN = metric_named("l2")
VECTORS = np.random.default_rng(0).normal(size=(600, 5)).astype(np.float32)
VECTORS.flags.writeable = False
TRAIN, TEST = VECTORS[:500], VECTORS[500:]
ORDER = cdist(TEST, TRAIN).argsort(axis=1)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_entries, "cache_folder", lambda folder: tmp_path)
    return tmp_path


def found(claimed=None):
    result = find_truth(TRAIN, TEST, EUCLIDEAN, 5, claimed)
    assert result.ids.tolist() == ORDER[:, :5].tolist()
    return result.origin


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-4], lambda b: b[:-4] + bytes(4)])
def test_truth_is_cached_and_a_damaged_entry_is_rebuilt(cache, damage):
    assert [found(), found()] == ["computed", "from the cache"]
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [found(), found()] == ["computed", "from the cache"]


def test_an_intact_but_wrong_entry_fails_the_audit(cache):
    found()
    (entry,) = cache.iterdir()
    cache_entries.write_entry("truth", entry.name, ORDER[:, 1:6].astype("<i4").tobytes())
    assert found() == "computed"


@pytest.mark.parametrize(
    ("claimed", "finding"),
    [
        (ORDER[:, :20], "agrees"),
        (ORDER[:, :3], "too short"),
        (ORDER[:50], "other queries"),
        (ORDER + 400, "not in the training set"),
        (ORDER[:, [0, 0, 1, 2, 3]], "repeats"),
        (np.vstack([ORDER[:99], ORDER[:1]]), "wrong for 1 of 100"),
    ],
)
def test_the_truth_in_a_file_is_checked(claimed, finding):
    assert finding in found(claimed)


def test_a_large_set_uses_its_own_truth_if_a_sample_holds(monkeypatch):
    monkeypatch.setattr(truth, "AFFORDABLE_WORK", 0)
    assert found(ORDER[:, 4::-1]).startswith("from the file")
    assert "wrong for 100" in found(ORDER[:, 1:])


@settings(max_examples=40)
@given(
    metric=st.sampled_from(["euclidean", "cosine", "ip"]),
    scale=st.sampled_from([1e-15, 1, 1e15]),
    offset=st.sampled_from([0, 100]),
    seed=st.integers(0, 100),
)
def test_the_audit_passes_the_truth_and_catches_one_wrong_id(metric, scale, offset, seed):
    vectors = np.random.default_rng(seed).normal(offset, size=(220, 9)) * scale
    train, test = np.split(vectors.astype(np.float32), [200])
    order = (
        -test.astype(float) @ train.T if metric == "ip" else cdist(test, train, metric)
    ).argsort()
    ids = order[:, :4].copy()
    assert audit(train, test, ids, metric_named(metric))
    ids[seed % 20, 3] = order[seed % 20, 4]
    assert not audit(train, test, ids, metric_named(metric))


def test_a_kernels_bug_does_not_outlive_its_fix(monkeypatch):
    found()
    monkeypatch.setattr(truth, "kernel_version", lambda: "mended")
    assert found() == "computed"


def test_audits_draw_other_queries_each_time():
    wrong = np.vstack([ORDER[:99, :5], ORDER[:1, :5]])
    assert {audit(TRAIN, TEST, wrong, EUCLIDEAN) for _ in range(80)} == {True, False}


def test_rows_that_stay_in_their_file_are_searched_in_parts(monkeypatch):
    monkeypatch.setattr(truth, "SEARCHED_VALUES", 5 * 83)
    [lazy] = load_lazily({"train": TRAIN, "test": TEST})
    assert find_truth(lazy.train, TEST, EUCLIDEAN, 5).ids.tolist() == ORDER[:, :5].tolist()
