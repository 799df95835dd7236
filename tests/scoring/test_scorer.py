from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from annbench.datasets import Dataset
from annbench.datasets.metrics import BY_NAME
from annbench.scoring import find_truth, references_for, true_distances
from annbench.scoring.answers import BadAnswerError, checked_ids

METRICS = ("euclidean", "cosine", "ip")


def ranked(train, test, metric):
    train, test = train.astype(float), test.astype(float)
    distances = -test @ train.T if metric == "ip" else cdist(test, train, metric)
    return distances.argsort(axis=1, kind="stable")


def scorer_for(train, test, metric="euclidean", k=10, labels=(None, None), ties="nearest"):
    vectors = [np.array(each, np.float32) for each in (train, test)]
    for each in vectors:
        each.flags.writeable = False
    data, measure = Dataset("toy", *vectors, metric, *labels), BY_NAME[metric]
    [reference] = references_for(data, measure, find_truth(*vectors, measure, k).ids, [k], ties, 1)

    def mark(answer):
        ids = checked_ids(answer, len(test), k, len(train))
        return reference.mark(ids, true_distances(*vectors, ids, measure, 1), ties)

    return SimpleNamespace(mark=mark, reference=reference)


@pytest.fixture(scope="module")
def cloud():
    vectors = np.random.default_rng(0).normal(size=(340, 7)).astype(np.float32)
    return vectors[:300], vectors[300:]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_recall_counts_true_neighbours_at_any_scale(cloud, metric, scale):
    order = ranked(*cloud, metric)
    scorer = scorer_for(cloud[0] * scale, cloud[1] * scale, metric)
    assert (scorer.mark(order[:, :10]).hits == 10).all()
    assert (scorer.mark(order[:, 3:13]).hits == 7).all()
    assert (scorer.mark(order[:, -10:]).hits == 0).all()


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_ties_are_fair_even_after_rescaling_has_rounded_them(scale):
    grid = np.random.default_rng(1).integers(0, 4, size=(340, 6)).astype(float)
    train, test = grid[:300], grid[300:]
    other_ties = 299 - ranked(train[::-1], test, "euclidean")[:, :10]
    assert (scorer_for(train * scale, test * scale).mark(other_ties).hits == 10).all()


@pytest.mark.parametrize("metric", METRICS)
def test_any_copy_of_a_duplicate_is_a_hit(cloud, metric):
    train = np.tile(cloud[0][:6], (50, 1))
    last_copies = ranked(train, cloud[1], metric)[:, 40:50]
    assert (scorer_for(train, cloud[1], metric).mark(last_copies).hits == 10).all()


@pytest.mark.parametrize("metric", ["euclidean", "ip"])
def test_far_points_miss_where_all_distances_are_almost_equal(cloud, metric):
    train = cloud[0].copy()
    train[:, 0] = 1e4
    test = cloud[1].copy()
    test[:, 0] = -1e4 if metric == "euclidean" else 1e4
    assert not scorer_for(train, test, metric).mark(ranked(train, test, metric)[:, -10:]).hits.any()


def test_repeats_count_once_and_minus_one_is_not_the_last_row():
    labels = np.array([0, 1, 1, 2]), np.array([1])
    scorer = scorer_for([[1], [2], [3], [0]], [[0]], k=4, labels=labels)
    marks = scorer.mark([[0, 0, 1, 2]])
    assert (marks.hits[0], marks.votes[0]) == (3, 1)
    marks = scorer.mark([[-1, -1, -1, 1]])
    assert (marks.hits[0], marks.votes[0]) == (1, 1)
    marks = scorer.mark([[-1] * 4])
    assert (marks.hits[0], marks.votes[0]) == (0, -1)


@pytest.mark.parametrize(("ties", "winner"), [("nearest", 1), ("lowest-label", 0)])
def test_the_vote_follows_distances_not_the_order_given(ties, winner):
    labels = np.array([2, 1, 0, 0, 1]), np.array([0])
    scorer = scorer_for([[1], [2], [3], [4], [5]], [[0]], k=5, labels=labels, ties=ties)
    assert scorer.mark([[3, 2, 4, 1, 0]]).votes[0] == winner


def test_lowest_label_is_the_rule_of_scikit_learn(cloud):
    labels = np.random.default_rng(2).integers(0, 5, 340)
    scorer = scorer_for(*cloud, labels=(labels[:300], labels[300:]), ties="lowest-label")
    expected = KNeighborsClassifier(10).fit(cloud[0], labels[:300]).predict(cloud[1])
    assert scorer.reference.votes.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "NoneType"),
        ([[0.0, 1.0]], "float64"),
        ([[True, False]], "bool"),
        ([0, 1], r"shape \(2,\)"),
        ([[0, 1], [0]], "no array"),
        ([[0, 3]], "id 3"),
        ([[0, -2]], "id -2"),
        (np.array([[0, 2**32]], np.uint64), "id 4294967296"),
    ],
)
def test_a_bad_answer_names_its_cause(answer, cause):
    with pytest.raises(BadAnswerError, match=cause):
        scorer_for([[1], [2], [3]], [[0]], k=2).mark(answer)
