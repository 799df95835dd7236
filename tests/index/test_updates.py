"""Adding and removing against a model: a dict of the rows that should be there."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import annbench

STEPS = st.lists(st.tuples(st.booleans(), st.integers(1, 400)), min_size=1, max_size=8)


@pytest.mark.parametrize(
    ("name", "effort"), [("brute-force", {}), ("kmeans-tree", {"checks": 10**6}), ("sklearn", {})]
)
@settings(max_examples=10)
@given(steps=STEPS, seed=st.integers(0, 99))
def test_any_sequence_matches_the_model(name, effort, steps, seed):
    random, keys = np.random.default_rng(seed), (f"id{number}" for number in range(10**6))

    def fresh(count, shift):
        return {next(keys): row for row in random.normal(shift, 1, (count, 24)).astype("f4")}

    def arguments(rows):
        return {"ids": list(rows), "attributes": {"digit": [key[-1] for key in rows]}}

    model = fresh(600, 0)
    index = annbench.build(name, list(model.values()), **arguments(model))
    for number, (adding, count) in enumerate(steps):
        if adding:
            model |= (new := fresh(count, number))
            index.add(list(new.values()), **arguments(new))
        else:
            index.remove(gone := random.permutation(list(model))[:count].tolist())
            model = {key: row for key, row in model.items() if key not in gone}
        assert len(index) == len(model)
        queries = random.normal(number, 1, (4, 24))
        for digit in ("", "7"):
            own = [key for key in model if key.endswith(digit)]
            order = cdist(queries, np.reshape([model[key] for key in own], (-1, 24))).argsort()
            expected = [[*(own[at] for at in row[:3]), None, None, None][:3] for row in order]
            found = index.search(queries, 3, filter={"digit": digit} if digit else None, **effort)
            assert found.tolist() == expected


def test_drift_keeps_recall_and_gives_rows_back():
    random = np.random.default_rng(0)

    def batch(step):
        centres = np.random.default_rng(step).normal(step / 20, 2, (10, 32))
        return centres[random.integers(10, size=600)] + random.normal(size=(600, 32))

    batches = [batch(step) for step in range(10)]
    index = annbench.build("kmeans-tree", np.concatenate(batches))
    for step in range(10, 110):
        index.remove(np.arange(600 * (step - 10), 600 * (step - 9)))
        index.add(new := batch(step))
        batches = [*batches[1:], new]
    queries = np.concatenate([batch(step)[:20] for step in range(100, 110)])
    truth = cdist(queries, np.concatenate(batches)).argsort()[:, :10] + 60_000
    found = index.search(queries, 10, checks=300)
    assert np.mean([np.isin(*pair) for pair in zip(truth, found, strict=True)]) > 0.95
    assert len(index.train.vectors) <= 1.5 * 6000


class Fragile(annbench.Algorithm):
    name = "fragile"

    def __init__(self, train):
        self.rows = train.vectors

    def search(self, queries, k):
        return cdist(queries, self.rows).argsort()[:, :k]

    def insert(self, train, rows):
        self.rows = None
        raise MemoryError

    def delete(self, train, rows):
        return True


def test_a_failed_call_changes_nothing():
    index = annbench.build(Fragile, rows := np.eye(6), ids=range(10, 16))
    with pytest.raises(MemoryError):
        index.upsert(np.full((20, 6), 2), ids=range(13, 33))
    for bad in (
        lambda: index.add([[np.nan] * 6], ids=[1]),
        lambda: index.add(rows[:2], ids=[1, 10]),
        lambda: index.remove([10, 99]),
    ):
        with pytest.raises(annbench.InputError):
            bad()
    assert (len(index), index.search(rows, 1).ravel().tolist()) == (6, [*range(10, 16)])


def test_a_search_sees_all_of_an_update_or_none():
    rows = np.random.default_rng(0).normal(size=(2000, 16))
    index, near = annbench.build("kmeans-tree", rows), rows[0] + 1e-3 * rows[:5]

    def update():
        for _ in range(60):
            index.remove(index.add(near))

    with ThreadPoolExecutor(1) as pool:
        updating, seen = pool.submit(update), set()
        while not (updating.done() and seen):
            seen.add(int((index.search(rows[:1], 6, checks=5000) >= 2000).sum()))
        updating.result()
    assert seen <= {0, 5}


@pytest.mark.parametrize("count", [1, 6])
def test_as_many_sparse_rows_as_the_index_has_can_be_added(count):
    rows = csr_array(np.eye(2 * count))
    index = annbench.build("brute-force", rows[:count])
    index.add(rows[count:])
    assert index.search(rows, 1).ravel().tolist() == list(range(2 * count))


@pytest.mark.parametrize("unordered", [set, frozenset])
def test_ids_in_no_order_are_refused_beside_rows(unordered):
    with pytest.raises(annbench.InputError, match="order"):
        annbench.build("brute-force", np.eye(2), ids=unordered("ab"))
    index = annbench.build("brute-force", np.eye(3), ids=[*"abc"])
    with pytest.raises(annbench.InputError, match="order"):
        index.add(np.eye(3)[:2], ids=unordered("de"))
    index.remove(unordered("ab"))
    assert len(index) == 1
