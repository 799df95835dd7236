"""Packed bits under jaccard, against SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import annbench


def fingerprints(seed, rows, bits):
    """With few bits and with many, and with one empty row."""
    random = np.random.default_rng(seed)
    members = random.random((rows, bits)) < random.uniform(0.02, 0.6, (rows, 1))
    members[0, :2] = True
    members[1:2] = False
    return members


def tanimoto(queries, rows):
    """An empty set is at 1 from every set."""
    return np.where(queries.any(axis=1)[:, None], cdist(queries, rows, "jaccard"), 1)


@settings(max_examples=40)
@given(st.integers(0, 99), st.integers(1, 700), st.integers(2, 300), st.integers(1, 40))
def test_exact_search_under_a_filter_and_after_updates(seed, rows, bits, k):
    members = fingerprints(seed, rows + 5, bits)
    queries = fingerprints(seed + 1, 70, bits)
    packed = np.packbits(members, axis=1)
    halves = np.arange(len(members)) % 2
    index = annbench.build(
        "brute-force", packed[:rows], metric="jaccard", attributes={"half": halves[:rows]}
    )
    index.add(packed[rows:], attributes={"half": halves[rows:]})
    index.remove([2])
    every = tanimoto(queries, members)
    every[:, 2] = np.inf
    for asked, passes in [(None, True), ({"half": 1}, halves == 1)]:
        allowed = np.pad(np.where(passes, every, np.inf), ((0, 0), (0, k)), constant_values=np.inf)
        asking = np.packbits(queries, axis=1)
        ids, distances = index.search(asking, k, filter=asked, return_distances=True)
        np.testing.assert_allclose(distances, np.sort(allowed)[:, :k], atol=1e-12)
        np.testing.assert_allclose(np.take_along_axis(allowed, ids, 1), distances, atol=1e-12)


FORMS = {
    "booleans": lambda members: members,
    "zeros and ones": lambda members: members.astype(np.uint8),
    "counts": lambda members: members * np.arange(1, 129, dtype=np.uint32) // 20 + members,
    "bytes": lambda members: np.packbits(members, axis=1),
    "signed bytes": lambda members: np.packbits(members, axis=1).view(np.int8),
    "ratings": lambda members: members * np.resize([-2, -1, 1, 2], 128),
    "short words": lambda members: np.packbits(members, axis=1).view(np.uint32).astype(np.uint64),
    "words": lambda members: np.packbits(members, axis=1).view(np.uint64),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_the_same_sets_has_the_same_distances(form):
    members = fingerprints(0, 200, 128)
    rows = FORMS[form](members)
    index = annbench.build("brute-force", rows, metric="jaccard")
    _, distances = index.search(rows[:20], 5, return_distances=True)
    wanted = np.sort(tanimoto(members[:20], members))[:, :5]
    np.testing.assert_allclose(distances, wanted, atol=1e-12)


@pytest.mark.parametrize(
    "unclear", [lambda p: p.astype(float), lambda p: p.view(np.int64), lambda p: p.view(np.uint16)]
)
def test_what_may_be_bits_or_counts_is_refused(unclear):
    packed = np.packbits(fingerprints(0, 200, 128), axis=1)
    with pytest.raises(annbench.InputError, match="packed bits or counts"):
        annbench.build("brute-force", unclear(packed), metric="jaccard")


def test_an_index_may_start_from_an_empty_fingerprint():
    index = annbench.build("brute-force", np.zeros((1, 8), np.uint8), metric="jaccard")
    index.add(np.uint8([[7] + [0] * 7]))
    _, distances = index.search(np.uint64([[1]]), 2, return_distances=True)
    np.testing.assert_allclose(distances, [[2 / 3, 1]])


def test_a_runs_truth_is_tanimotos(tmp_path):
    members = fingerprints(0, 330, 168)
    packed = np.packbits(members, axis=1)
    options = {"metric": "jaccard", "out": tmp_path, "progress": False}
    frame = annbench.run(packed[:300], "brute-force", queries=packed[300:], **options)
    assert frame.recall.tolist() == [1]
    [[reference]] = annbench.results.read_results(tmp_path).scenarios[0].references.values()
    wanted = np.sort(tanimoto(members[300:], members[:300]))[:, :10]
    np.testing.assert_allclose(reference.distances, wanted, atol=1e-12)
