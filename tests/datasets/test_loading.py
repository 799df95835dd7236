import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler

import annbench
from annbench.datasets import as_vectors, lazy_rows, load_lazily, metric_named, rows
from annbench.errors import InputError
from annbench.options import DataOptions

NUMBERED = np.arange(200, dtype=np.float32)[:, None]
SORTED_LABELS = np.repeat([10, 2, 7], [100, 60, 40])


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(lazy_rows, "BLOCK_VALUES", 64)


def test_hold_out_is_seeded_stratified_and_never_indexed(loaded, assert_rows):
    data = loaded((NUMBERED, SORTED_LABELS))
    assert_rows(data, NUMBERED, SORTED_LABELS)
    assert data.classes == ("2", "7", "10")
    assert np.bincount(data.test_labels).tolist() == [12, 8, 20]
    np.testing.assert_array_equal(loaded((NUMBERED, SORTED_LABELS)).test, data.test)
    assert not np.array_equal(loaded((NUMBERED, SORTED_LABELS), seed=1).test, data.test)


def test_train_size_takes_the_first_rows_unless_they_are_sorted_by_class(loaded):
    split = {"train": NUMBERED, "test": NUMBERED, "test_labels": SORTED_LABELS}
    mixed = np.random.default_rng(0).permutation(SORTED_LABELS)
    data = loaded(split | {"train_labels": mixed}, train_size=50, queries=10)
    np.testing.assert_array_equal(data.train, NUMBERED[:50])
    assert np.bincount(data.test_labels).tolist() == [3, 2, 5]
    data = loaded((NUMBERED, SORTED_LABELS), train_size=50, queries=10)
    assert np.bincount(data.train_labels).tolist() == [15, 10, 25]
    assert "only 160" in loaded(NUMBERED, train_size=999).notes[-1]


@pytest.mark.parametrize("labelled", [True, False])
def test_folds_are_scikit_learns_over_all_rows(labelled):
    labels = np.random.default_rng(0).permutation(SORTED_LABELS)
    source = {"train": NUMBERED[:150], "test": NUMBERED[150:].astype("u1")}
    if labelled:
        source |= {"train_labels": labels[:150], "test_labels": labels[150:]}
    expected = (StratifiedKFold if labelled else KFold)(3).split(NUMBERED, labels)
    for fold, (train, test) in zip(
        load_lazily(source, DataOptions(folds=3)), expected, strict=True
    ):
        np.testing.assert_array_equal(fold.train[:][:, 0], train)
        np.testing.assert_array_equal(fold.test[:, 0], test)
        if labelled:
            np.testing.assert_array_equal(np.array([2, 7, 10])[fold.test_labels], labels[test])


def test_standardize_is_fitted_on_the_training_rows(points, loaded):
    values = np.c_[points * [1, 100, 1e-3] + [0, 1e9, 0], np.full(40, 0.1)]
    data = loaded({"train": values[:30], "test": values[30:] + 5}, standardize=True)
    scaler = StandardScaler().fit(values[:30])
    np.testing.assert_allclose(data.train, scaler.transform(values[:30]), atol=1e-5)
    np.testing.assert_allclose(data.test, scaler.transform(values[30:] + 5), rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        ({}, {"train_size": 10}, "more training rows"),
        ({}, {"folds": 2}, "other queries"),
        ({}, {"standardize": True}, "unscaled"),
        ({"metric": "angular"}, {"metric": "ip"}, "another metric"),
        ({"neighbors": [[0]]}, {}, "one row per query"),
        ({"neighbors": [[0], [40]]}, {}, "do not exist"),
        ({"neighbors": [[0], [-1]]}, {}, "do not exist"),
    ],
)
def test_truth_that_cannot_apply_is_set_aside(change, options, reason, points, loaded):
    source = {"train": points, "test": points[:2], "neighbors": [[0], [1]]}
    assert loaded(source).truth.tolist() == [[0], [1]]
    data = loaded(source | change, **options)
    assert data.truth is None and reason in data.notes[-1]


def test_invalid_rows(points, loaded, refusal, assert_rows):
    spoilt = np.r_[points, [[0, 0, 0], [1, np.inf, 1]]]
    assert "row 41 (counted from 0), column 1: the value is infinite" in refusal(spoilt)
    assert "row 40 (counted from 0): a zero vector" in refusal(spoilt, metric="cosine")
    assert_rows(loaded(spoilt, metric="cosine", drop_invalid=True), points)
    assert "zero vectors" in loaded(spoilt, drop_invalid=True).unsuited_to(metric_named("cosine"))
    assert loaded(points).unsuited_to(metric_named("cosine")) is None
    assert "row 39 (counted from 0), column 'train_labels': the label is missing" in refusal(
        (points, ["a"] * 39 + [None])
    )
    assert "no row is valid" in refusal(points * np.nan, drop_invalid=True)
    assert "leaves none" in refusal(points, queries=40)
    assert "too few rows" in refusal(points, folds=41)
    assert "--folds must be" in refusal(points, folds=1)


def test_a_far_offset_is_removed_and_keeps_distances(points, loaded, refusal):
    far = points.astype(np.float64) + 1e9
    data = loaded({"train": far[:30], "test": far[30:]})
    np.testing.assert_allclose(cdist(data.test, data.train), cdist(far[30:], far[:30]), rtol=1e-5)
    assert "centred" in data.unsuited_to(metric_named("cosine"))
    assert not loaded(far - 1e9 + 1e-12).centred
    assert "float32 cannot tell" in refusal(far, metric="ip")


def test_merged_rows_are_counted_or_refused(points, loaded, refusal):
    exact = points.astype(np.float64)
    data = loaded({"train": np.r_[exact, exact[:5], exact[7:8] + 1e-12], "test": exact})
    assert "cannot tell 1 of 46 rows" in data.notes[-1] and "row 45" in data.notes[-1]
    assert "float32 cannot tell" in refusal(np.r_[exact + 1e9, exact - 1e9])
    assert "float32 cannot tell" in refusal(exact * 1e-60)
    assert "float32 cannot tell" in refusal(np.r_[np.arange(40), 2**40 + np.arange(40)][:, None])


def test_a_large_file_is_not_held(tmp_path, loaded, refusal, monkeypatch):
    monkeypatch.setattr(lazy_rows, "BLOCK_VALUES", 2**14)
    values = np.random.default_rng(0).random((4000, 256), np.float32)
    np.save(tmp_path / "a.npy", values)
    np.save(tmp_path / "queries.npy", values[:5])
    whole = loaded(tmp_path / "a.npy")
    tracemalloc.start()
    mapped = loaded(tmp_path / "a.npy", query_file=tmp_path / "queries.npy")
    [split] = load_lazily(tmp_path / "a.npy")
    part = pickle.loads(pickle.dumps(split.train)).read(1000, 1100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 3  # a fifth of the rows are queries
    np.testing.assert_array_equal(mapped.train, values)
    np.testing.assert_array_equal(part, whole.train[1000:1100])

    monkeypatch.setattr(rows, "total_memory", lambda: 2**20)
    assert "--train-size" in refusal(tmp_path / "a.npy")
    assert len(load_lazily(tmp_path / "a.npy")[0].train) == 3200


def test_train_size_reads_no_later_row(tmp_path, points, loaded, assert_rows):
    np.save(tmp_path / "a.npy", np.r_[points, points * np.nan])
    assert_rows(loaded(tmp_path / "a.npy", train_size=30, queries=10), points)


def test_a_dataset_is_a_source(points, loaded):
    first = loaded((points, ["b", "a"] * 20), metric="ip")
    again = loaded(first)
    assert (again.metric, again.classes) == ("ip", ("a", "b"))
    np.testing.assert_array_equal(again.test, first.test)
    np.testing.assert_array_equal(again.test_labels, first.test_labels)


def test_as_vectors(points):
    assert np.shares_memory(as_vectors(points), points) and points.flags.writeable
    for same in (points.tolist(), pd.DataFrame(points), pd.Series(list(points)), points[:, None]):
        np.testing.assert_array_equal(as_vectors(same), points)
    for bad, cause in [
        ([[1, 2], [3]], "one length"),
        ([["a", "b"]], "not real numbers"),
        ([1, 2], "two axes"),
        (np.ma.masked_less(points, 0), "missing"),
        (pd.DataFrame({"a": [1.5, 2], "b": pd.array([1, None])}), "row 1 .* column 'b'"),
    ]:
        with pytest.raises(InputError, match=cause):
            as_vectors(bad)


def test_cosine_is_checked_after_standardizing(loaded, refusal):
    source = {"train": [[0, 0], [1, 2], [2, 4]], "test": [[5, 1]], "metric": "cosine"}
    assert "row 1 (counted from 0) once scaled: a zero vector" in refusal(source, standardize=True)
    assert len(loaded(source, standardize=True, drop_invalid=True).train) == 2


@pytest.mark.parametrize("ids", [np.arange(40), np.arange(1, 41), np.arange(40)[::-1] * 7])
def test_ids_are_left_out_of_a_text_table_but_an_array_is_taken_as_given(
    points, loaded, assert_rows, tmp_path, ids
):
    numbered = np.c_[ids, points]
    np.savetxt(text := tmp_path / "rows.txt", numbered)
    np.save(array := tmp_path / "rows.npy", numbered)
    assert_rows(data := loaded(text), points)
    assert "an id or row number" in " ".join(data.notes)
    for source, options in [
        (text, {"keep": "1"}),
        (array, {"keep": "1"}),
        (array, {}),
        (numbered, {}),
    ]:
        assert_rows(loaded(source, **options), numbered)


@pytest.mark.parametrize("options", [{}, {"queries": 0}, {"train_size": 20, "seed": 3}])
def test_rows_map_back_to_the_source(loaded, tmp_path, options):
    lines = [f"{row + 0.5},{row % 7}.5" for row in range(60)]
    lines[3], lines[8], lines[20] = "1.5", "8.5,", "1.5,2.5,3.5,4.5\n"
    (path := tmp_path / "rows.csv").write_text("\n".join(["a,b", *lines]))
    data = loaded(path, drop_invalid=True, **options)
    assert data.train_rows.tolist() == (data.train[:, 0] - 0.5).tolist()
    assert data.test_rows.tolist() == (data.test[:, 0] - 0.5).tolist()
    if "train_size" not in options:
        assert {*data.train_rows, *data.test_rows} == set(range(60)) - {3, 8, 20}


def test_quantities_are_never_classes(loaded, tmp_path):
    table = load_diabetes(as_frame=True).frame
    table.to_csv(path := tmp_path / "diabetes.csv", index=False)
    vectors, target = table.to_numpy()[:, :-1], table.target.to_numpy()
    ages = np.random.default_rng(0).binomial(70, 0.4, len(target)) + 18
    for source in (path, (vectors, np.log(target)), (vectors, ages), (vectors[:12], target[:12])):
        assert loaded(source).task == "regression"
    assert loaded(path, ignore="target").train.shape[1] == 10
    assert len(loaded(path, task="classification").classes) == 214
    rows = np.arange(len(target))
    for classes in (rows // 3, rows % 40 * 1000, rows % 4 / 2, np.sqrt(rows).astype(int)):
        assert len(loaded((vectors, classes)).classes) == len(set(classes))


def with_times(rows, seconds):
    random = np.random.default_rng(0)
    return np.c_[1.7e9 + seconds(random, rows), random.normal(0, 10, (rows, 3))]


@pytest.mark.parametrize(("rows", "days"), [(200_000, 30), (20_000, 30), (50_000, 365), (3000, 1)])
def test_rows_with_a_timestamp_keep_their_neighbours(loaded, monkeypatch, rows, days):
    monkeypatch.setattr(lazy_rows, "BLOCK_VALUES", 2**20)
    values = with_times(rows, lambda random, rows: random.uniform(0, days * 86400, rows))
    data = loaded(values, queries=1000)
    truth = KDTree(train := values[data.train_rows]).query(queries := values[data.test_rows], 10)[1]
    for found in (
        KDTree(data.train).query(data.prepare(queries), 10)[1],
        annbench.build("brute-force", train).search(queries, 10),
    ):
        assert (found[:, :, None] == truth[:, None]).any(axis=1).mean() >= 0.999


def test_what_no_centre_can_fit_into_float32_is_refused(loaded, refusal, monkeypatch):
    monkeypatch.setattr(lazy_rows, "BLOCK_VALUES", 2**20)
    bursts = with_times(20_000, lambda r, rows: r.uniform(0, 3600, rows) + r.choice([0, 3e8], rows))
    assert "changes about" in refusal(bursts)
    assert "changes about" in refusal(bursts[:, 1:] + 3e6, metric="cosine")
    assert len(loaded(bursts, standardize=True).train) == 16_000
    for plain in (bursts[:, 1:], bursts[:, 1:3] + 40, np.rint(bursts[:, 1:]) / 10):
        assert loaded(plain).shift is None
