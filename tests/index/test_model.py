"""Any sequence of calls on an index, against plain Python on the cells as they were given."""

import datetime
import operator
import pickle
import uuid
from decimal import Decimal
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import annbench
from annbench.index import merging, segment

SIGNS = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
PARIS = ZoneInfo("Europe/Paris")
VALUES = {
    "integers": [-(2**63), -1, 0, 2**53, 2**53 + 1, 2**60 + 1, 2**63 - 1],
    "floats": [-np.inf, -1e308, -0.0, 5e-324, 0.1, 2.0**53, np.inf],
    "booleans": [False, True],
    "texts": ["", "[1]", "a", "a\0", "nan", "é", "\U0001f600"],
    "dates": [datetime.date.min, datetime.date(1969, 12, 31), datetime.date.max],
    "times": [
        datetime.datetime.min,
        datetime.datetime(2025, 1, 1, 0, 0, 0, 1),
        datetime.datetime.max,
    ],
    "zoned": [
        datetime.datetime(2025, 3, 30, 1, 59, tzinfo=PARIS),
        datetime.datetime(2025, 3, 30, 3, 0, tzinfo=PARIS),
        datetime.datetime(9000, 7, 1, tzinfo=PARIS),
    ],
    "nanoseconds": [pd.Timestamp.min, pd.Timestamp(1), pd.Timestamp(2), pd.Timestamp.max],
    "decimals": [Decimal("-1e37"), Decimal("1e-38"), Decimal("9.99"), Decimal(10)],
    "uuids": [uuid.UUID(int=number) for number in (0, 10, 2**128 - 1)],
}
IDS = {
    "numbers": lambda n: (n - 20) * 2**57 + 1,
    "text": lambda n: f"doc{n}",
    "uuids": lambda n: uuid.UUID(int=n),
}
DIMENSIONS = 5
K = 4
NUMBERS = st.lists(st.integers(0, 59), max_size=24, unique=True)
SEEDS = st.integers(0, 2**16)


class Scan(annbench.Algorithm):
    """Exact, with neither updates nor filters. It keeps no reference to the rows."""

    name = "scan"

    def __init__(self, train):
        self.rows = train.vectors.astype(float)

    def search(self, queries, k):
        return np.linalg.norm(queries[:, None] - self.rows, axis=2).argsort()[:, :k]


class InPlace(Scan):
    name = "in-place"

    def insert(self, train, rows):
        self.rows = np.where(train.live[:, None], train.vectors, np.inf)
        return True

    delete = insert


class Model(RuleBasedStateMachine):
    algorithm = None
    effort = {}

    @initialize(
        columns=st.lists(st.tuples(st.sampled_from(list(VALUES)), st.booleans()), max_size=3),
        ids=st.sampled_from(list(IDS)),
        numbers=NUMBERS,
        seed=SEEDS,
    )
    def build(self, columns, ids, numbers, seed):
        self.columns = {f"a{place}": column for place, column in enumerate(columns)}
        self.id_of = IDS[ids]
        self.rows = {}
        self.index = annbench.build(
            self.algorithm, query_params=self.effort, **self.new(numbers, seed)
        )

    def new(self, numbers, seed):
        """The arguments of a write, which the model takes at once."""
        random = np.random.default_rng(seed)
        vectors = random.normal(size=(len(numbers), DIMENSIONS)).astype(np.float32)
        ids = list(map(self.id_of, numbers))
        attributes = {
            name: [self.cell(random, *column) for _ in ids] for name, column in self.columns.items()
        }
        for place, own in enumerate(ids):
            cells = {name: column[place] for name, column in attributes.items()}
            self.rows[own] = vectors[place], cells
        return {"vectors": vectors, "ids": ids, "attributes": attributes}

    def cell(self, random, kind, tags):
        if random.random() < 0.3:
            return None
        values = [VALUES[kind][at] for at in random.integers(len(VALUES[kind]), size=3)]
        return set(values[: random.integers(4)]) if tags else values[0]

    def condition(self, random):
        """A column, a comparison and what is wanted."""
        name = str(random.choice(list(self.columns)))
        kind, tags = self.columns[name]
        value = VALUES[kind][random.integers(len(VALUES[kind]))]
        is_typed = any(cells[name] for _, cells in self.rows.values())
        if tags:
            return name, "=", {value} if is_typed or value == "[1]" else value
        return name, str(random.choice(list(SIGNS))), value

    def passes(self, own, name, sign, wanted):
        cell = self.rows[own][1][name]
        if cell is None:
            return False
        if isinstance(cell, set):
            return (wanted if isinstance(wanted, set) else {wanted}) <= cell
        return SIGNS[sign](cell, wanted)

    @rule(numbers=NUMBERS, seed=SEEDS)
    def add(self, numbers, seed):
        unused = [number for number in numbers if self.id_of(number) not in self.rows]
        self.index.add(**self.new(unused, seed))

    @rule(numbers=NUMBERS, seed=SEEDS)
    def upsert(self, numbers, seed):
        self.index.upsert(**self.new(numbers, seed))

    @rule(numbers=NUMBERS)
    def remove(self, numbers):
        held = [own for own in map(self.id_of, numbers) if own in self.rows]
        assert self.index.remove(held) == len(held)
        for own in held:
            del self.rows[own]

    @precondition(lambda self: self.columns)
    @rule(seed=SEEDS)
    def remove_by_filter(self, seed):
        name, sign, wanted = self.condition(np.random.default_rng(seed))
        passing = [own for own in self.rows if self.passes(own, name, sign, wanted)]
        assert self.index.remove(filter={name: {sign: wanted}}) == len(passing)
        for own in passing:
            del self.rows[own]

    @rule()
    def save_and_load(self):
        with TemporaryDirectory() as folder:
            self.index.save(folder)
            self.index = annbench.load_index(folder)

    @rule()
    def through_a_pickle(self):
        self.index = pickle.loads(pickle.dumps(self.index))

    @invariant()
    def holds_the_rows(self):
        assert len(self.index) == len(self.rows)
        assert all((own in self.index) == (own in self.rows) for own in map(self.id_of, range(60)))
        vectors, attributes = self.index.get(list(self.rows))
        assert vectors.tolist() == [vector.tolist() for vector, _ in self.rows.values()]
        for name, column in attributes.items():
            assert column == [cells[name] for _, cells in self.rows.values()]

    @invariant()
    def searches_exactly(self):
        random = np.random.default_rng(len(self.rows))
        queries = random.normal(size=(2, DIMENSIONS)).astype(np.float32)
        for count in range(3 if self.columns else 1):
            conditions = {each[0]: each for each in (self.condition(random) for _ in range(count))}
            asked = {name: {sign: wanted} for name, sign, wanted in conditions.values()}
            allowed = [
                own for own in self.rows if all(self.passes(own, *c) for c in conditions.values())
            ]
            found, distances = self.index.search(queries, K, filter=asked, return_distances=True)
            assert self.index.search(queries, K, filter=asked or None).tolist() == found.tolist()
            for query, ids, own_distances in zip(queries, found.tolist(), distances, strict=True):
                true = {own: np.linalg.norm(self.rows[own][0] - query) for own in allowed}
                nearest = sorted(allowed, key=true.get)[:K]
                assert [own for own in ids if own not in (None, -1)] == nearest
                wanted = [*map(true.get, nearest), *[np.inf] * K][:K]
                np.testing.assert_allclose(own_distances, wanted, rtol=1e-4)


@pytest.mark.parametrize(
    ("algorithm", "effort"),
    [(Scan, {}), (InPlace, {}), ("brute-force", {}), ("kmeans-tree", {"checks": 10**6})],
    ids=["rebuilt", "in place", "brute-force", "kmeans-tree"],
)
def test_any_sequence_agrees_with_python(algorithm, effort, monkeypatch):
    # So that a few dozen rows meet every way of merging, and wait in files.
    monkeypatch.setattr(merging, "FEWEST_MERGED", 12)
    monkeypatch.setattr(segment, "LEAST_FILE_BYTES", 200)
    machine = type("Machine", (Model,), {"algorithm": algorithm, "effort": effort})
    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=15, stateful_step_count=14, suppress_health_check=list(HealthCheck)
        ),
    )
