"""Each check has a faulty plugin that fails it, with a message that says what to change."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import annbench
from annbench.checking.checks import CHECKS
from annbench.checking.outcomes import run_check

ABILITIES = ("vector-types", "filters", "updates", "saving")


class Sound(annbench.Algorithm):
    name = "sound"

    def __init__(self, train):
        self.train = train

    def search(self, queries, k):
        return self.nearest(queries, k)

    def nearest(self, queries, k, rows=None):
        return cdist(queries, self.train.vectors[:rows]).argsort(axis=1)[:, :k]


class ScipyTree(annbench.Algorithm):
    name = "scipy-tree"
    build_grid = {"leaf_size": (16, 64)}
    query_grid = {"eps": (1.0, 0.0)}

    def __init__(self, train, leaf_size=16):
        self._tree = KDTree(train.vectors, leafsize=leaf_size)

    def search(self, queries, k, eps=0.0):
        return self._tree.query(queries, k, eps=eps)[1].reshape(len(queries), k)


def faulty(search=Sound.search, **attributes):
    return type("Faulty", (Sound,), {"search": search, "__module__": __name__, **attributes})


def edited(edit):
    return faulty(lambda self, queries, k: edit(self.nearest(queries, k)))


def with_effort(self, queries, k, rows=1000):
    return self.nearest(queries, k, rows)


def unseeded(self, queries, k):
    if not hasattr(self, "kept"):
        self.kept = np.random.default_rng().permutation(1000)[:500]
    return self.kept[cdist(queries, self.train.vectors[self.kept]).argsort(axis=1)[:, :k]]


def normalises(self, queries, k):
    queries /= 2


def forces_a_write(self, queries, k):
    self.train.vectors.flags.writeable = True
    self.train.vectors[0] = 0
    return self.nearest(queries, k)


def reuses_its_answer(self, queries, k):
    buffer = vars(self).setdefault("buffer", np.empty((1000, k), int))
    buffer[: len(queries)] = self.nearest(queries, k)
    return buffer[: len(queries)]


def hash_on_four_threads(self, *_):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: hashlib.pbkdf2_hmac("sha256", b"a", b"b", 100_000), range(4)))


def searches_on_four_threads(self, queries, k):
    hash_on_four_threads(self)
    return np.tile(np.arange(k), (len(queries), 1))


def builds_on_four_threads(self, train):
    self.train = train
    hash_on_four_threads(self)


def divides_by_the_spread(self, train):
    self.train, self.scale = train, 1 / float(train.vectors.std(axis=0).min())


def needs_twenty_rows(self, train):
    self.train, self.centre = train, train.vectors[19]


def wraps_bytes(self, queries, k):
    rows = self.train.vectors
    return ((rows - queries.astype(rows.dtype)[:, None]) ** 2).sum(axis=2).argsort(axis=1)[:, :k]


class Able(Sound):
    vector_types = ("float32", "uint8")

    def search_filtered(self, queries, k, filter):
        ids = np.full((len(queries), k), -1)
        for asking, rows in self.train.attributes.groups(filter, len(queries)):
            order = cdist(queries[asking], self.train.vectors[rows]).argsort(axis=1)[:, :k]
            ids[asking, : order.shape[1]] = rows[order]
        return ids

    def insert(self, train, rows):
        return False

    def save(self, folder, train):
        pass

    @classmethod
    def load(cls, folder, train):
        return cls(train)


FAULTS = [
    ("vector-types", faulty(wraps_bytes, vector_types=("float32", "uint8")), "widen them"),
    ("vector-types", faulty(vector_types=("float32", "bits")), "take it out"),
    ("filters", faulty(search_filtered=lambda s, q, k, filter: s.nearest(q, k)), "not eligible"),
    ("updates", faulty(delete=lambda self, train, rows: True), "not eligible"),
    ("saving", faulty(save=Able.save), "define a classmethod load"),
    ("grids", faulty(build_grid={"trees": (1, 2)}), "write __init__(self, train, trees=...)"),
    ("grids", faulty(with_effort, query_grid={"row": (9,)}), "did you mean 'rows'"),
    ("grids", faulty(lambda self, queries, k, ef: None), "missing a required argument: 'ef'"),
    ("grids", faulty(with_effort, query_grid={"rows": ()}), "has no values"),
    ("shape", edited(np.ravel), "shape (400,), not (40, 10)"),
    ("shape", edited(lambda ids: ids * 1.0), "integer row numbers"),
    ("shape", edited(lambda ids: (ids * 0.5, ids)), "integer row numbers"),
    ("shape", edited(lambda ids: ids.tolist()), "return a NumPy array"),
    ("shape", edited(lambda ids: ids + 1000), "counted from 0"),
    ("shape", edited(lambda ids: ids[:, [0] * 10]), "drop repeats"),
    ("shape", edited(lambda ids: np.where(ids % 2, ids, -1)), "put the padding last"),
    ("shape", edited(lambda ids: ids * 0 - 1), "found no neighbour"),
    ("shape", faulty(annbench.Algorithm.search), "define search"),
    ("shape", edited(lambda ids: 1 / 0), "ZeroDivisionError: division by zero ("),
    ("inputs", faulty(normalises), "work on a copy"),
    ("inputs", faulty(forces_a_write), "changed train.vectors"),
    ("order", edited(lambda ids: ids[:, ::-1]), "nearest first"),
    ("order", edited(lambda ids: np.sort(ids, axis=1)), "nearest first"),
    ("order", edited(lambda ids: ids[:, [1, 0, *range(2, 10)]]), "nearest first"),
    ("metrics", faulty(metrics=("euclidean", "cosine")), "take 'cosine' out"),
    ("metrics", faulty(metrics=("euclidean", "ip")), "take 'ip' out"),
    ("metrics", edited(lambda ids: (ids + 1) % 1000), "numbered as in train.vectors"),
    ("one-neighbour", edited(lambda ids: ids[:, 0] if ids.shape[1] == 1 else ids), "(1, 1)"),
    ("one-neighbour", faulty(lambda s, q, k: s.nearest(q, k + 1)[:, 1:]), "the nearest row"),
    ("one-query", edited(np.squeeze), "not (1, 10)"),
    ("one-query", faulty(lambda s, q, k: s.nearest(q / q.std(), k)), "its own query alone"),
    ("one-query", faulty(reuses_its_answer), "a new array each time"),
    ("seed", faulty(unseeded), "train.seed"),
    ("effort", faulty(with_effort, query_grid={"rows": (1000, 100)}), "least effort first"),
    ("effort", faulty(lambda s, q, k, ef=1: s.nearest(q, k, 99), query_grid={"ef": (1, 9)}), "use"),
    ("tiny-data", faulty(__init__=needs_twenty_rows), "skip_reason"),
    ("duplicates", faulty(__init__=divides_by_the_spread), "constant feature"),
    ("threads", faulty(searches_on_four_threads), "searching kept"),
    ("threads", faulty(__init__=builds_on_four_threads), "building kept"),
]


@pytest.mark.parametrize(("check", "algorithm", "advice"), FAULTS, ids=[f[0] for f in FAULTS])
def test_a_fault_fails_its_check(check, algorithm, advice):
    outcome = run_check(algorithm, check)
    assert outcome.status == "failed"
    assert advice in outcome.message


def test_every_check_has_a_fault():
    assert {check for check, _, _ in FAULTS} == set(CHECKS)


@pytest.mark.parametrize("check", CHECKS)
def test_a_sound_plugin_passes(check):
    with threadpool_limits(1):
        outcome = run_check(Able if check in ABILITIES else ScipyTree, check)
    assert outcome.status == "passed", outcome


def test_declarations_excuse_their_checks():
    assert run_check(faulty(unseeded, repeatable=False), "seed").status == "skipped"
    assert run_check(faulty(learns_metric=True), "order").status == "skipped"
    declines = classmethod(lambda cls, problem: "too few rows" if problem.rows < 20 else None)
    choosy = faulty(__init__=needs_twenty_rows, skip_reason=declines)
    assert run_check(choosy, "tiny-data").status == "passed"
