"""A filter returns the rows that Python would pick from the user's own cells, or is refused."""

import operator

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import annbench

BIG = 2**60
OWNERS = [BIG + 1, BIG + 2, None, BIG + 1, BIG + 3]
SIGNS = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def indexed(cells):
    rows = np.arange(float(len(cells)))[:, None]
    return annbench.build("brute-force", rows, attributes={"a": cells})


def passing(index, wanted):
    [ids] = index.search([[-1]], len(index), filter={"a": wanted})
    return sorted(ids[ids >= 0].tolist())


@pytest.mark.parametrize(
    "cells",
    [
        OWNERS,
        [np.nan if owner is None else owner for owner in OWNERS],
        pd.Series(OWNERS, dtype="Int64"),
        pd.Series(OWNERS, dtype="UInt64"),
        pd.Series(OWNERS, dtype="int64[pyarrow]"),
        pd.Series(pd.Categorical.from_codes([0, 1, -1, 0, 2], [BIG + 1, BIG + 2, BIG + 3])),
        pd.Categorical.from_codes([0, 1, -1, 0, 2], [BIG + 1, BIG + 2, BIG + 3]),
        pd.array(OWNERS, dtype="Int64"),
        pa.array(OWNERS),
        np.ma.masked_equal([owner or BIG + 1 - 2**59 for owner in OWNERS], BIG + 1 - 2**59),
    ],
    ids=lambda cells: f"{type(cells).__name__} {getattr(cells, 'dtype', '')}",
)
def test_a_gap_merges_no_tenants(cells):
    index = indexed(cells)
    assert passing(index, BIG + 1) == [0, 3]
    assert passing(index, {"<": BIG + 2}) == [0, 3]
    assert index.search(np.zeros((5, 1)), 1, filter={"a": cells}).ravel().tolist() == [
        0,
        1,
        -1,
        0,
        4,
    ]


@pytest.mark.parametrize("later", [[None], [np.nan], [7.0], pd.Series([None], dtype="Int64")])
def test_a_later_gap_or_whole_float_merges_no_tenants(later):
    index = indexed([BIG + 1, BIG + 2])
    index.add([[9]], attributes={"a": later})
    assert passing(index, BIG + 1) == [0]


@pytest.mark.parametrize(
    ("built", "later"),
    [
        ([BIG + 1, BIG + 2], [1.5]),
        ([BIG + 1, BIG + 2], [float(BIG)]),
        ([1, 2], [float(BIG)]),
        ([1.0, np.nan], [BIG + 1]),
        (np.float32([1, 2]), [2**24 + 1]),
        (np.float32([1, 2]), [2.0**24 + 1]),
        (np.float32([1, 2]), [123456790.0]),
    ],
)
def test_an_add_that_would_change_a_value_is_refused(built, later):
    index = indexed(built)
    with pytest.raises(annbench.InputError, match="'a' holds"):
        index.add([[9]], attributes={"a": later})
    assert len(index) == 2


NUMBERS = st.one_of(
    st.none(),
    st.integers(-3, 3),
    st.integers(-3, 3).map(lambda step: 2**53 + step),
    st.integers(-3, 3).map(lambda step: -BIG + step),
    st.sampled_from([2**63 - 1, 0.5, -2.0, 2.0**53, 2.0**63, -float(BIG), np.inf]),
)


@settings(max_examples=300)
@given(
    st.lists(NUMBERS, min_size=1, max_size=4),
    st.lists(NUMBERS, min_size=1, max_size=2),
    st.sampled_from(list(SIGNS)),
    NUMBERS,
)
def test_any_numbers_are_compared_as_python_does_or_refused(built, later, sign, wanted):
    try:
        index = indexed(built)
        index.add(np.full((len(later), 1), 9), attributes={"a": later})
        found = passing(index, {sign: wanted})
    except annbench.InputError:
        assert any(isinstance(value, float) for value in [*built, *later, wanted])
        return
    cells = enumerate(built + later)
    assert found == [at for at, v in cells if None not in (v, wanted) and SIGNS[sign](v, wanted)]


def test_float32_means_what_it_prints_as():
    index = indexed(np.float32([0.1, 19.99, 2**24]))
    index.add([[9]], attributes={"a": [19.99]})
    assert passing(index, 19.99) == [1, 3]
    assert passing(index, {">": 0.1}) == [1, 2, 3]
    assert passing(index, 2**24 + 1) == []
    assert passing(index, {"<": 2**24 + 1}) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "asked",
    [
        {"tenant": {}},
        [],
        (),
        "",
        0,
        False,
        {"tags": {}},
        {"tags": "[]"},
        {"tags": {None}},
        {"tags": {"a", None}},
        {"tags": set()},
    ],
)
def test_a_filter_never_fails_open(asked):
    columns = {"tenant": ["a", "b"], "tags": [{"a"}, {"b"}]}
    index = annbench.build("brute-force", np.eye(2), attributes=columns)
    index.search(np.eye(2), 1)  # a repeated search takes a shorter path
    with pytest.raises(annbench.InputError):
        index.search(np.eye(2), 1, filter=asked)


@pytest.mark.parametrize("asked", ["", {"tenant": "a"}])
def test_nor_does_that_of_a_run(asked):
    with pytest.raises(annbench.InputError, match="--filter must be"):
        annbench.run("digits", "brute-force", filter=asked)


@pytest.mark.parametrize("name", ["brute-force", "kmeans-tree", "graph", "sklearn"])
def test_a_querys_missing_value_matches_no_row(name):
    columns = {"tenant": ["a", None, "b"], "tags": [["a"], None, ["a", "b"]]}
    index = annbench.build(name, np.eye(3), attributes=columns)
    for asked in ({"tenant": ["b", None]}, {"tags": [["b"], None]}, {"tags": [["b"], [None]]}):
        assert index.search(np.eye(3)[:2], 2, filter=asked).tolist() == [[2, -1], [-1, -1]]


def test_text_stays_text():
    index = indexed(["[1]", "['a']", "[2]"])
    assert passing(index, "[1]") == [0]
    assert passing(index, "['a']") == [1]
    assert passing(index, "a") == []
    assert passing(indexed([{"[1]"}, {"1"}]), "[1]") == [0]
