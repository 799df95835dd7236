"""An attribute keeps its type, and compares as it does in the library that it came from."""

import datetime
import operator
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import annbench

SIGNS = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
NANOSECONDS = pd.Series(pd.to_datetime([1_750_000_000_123_456_789 + step for step in range(4)]))
ZONED = pd.Series(pd.date_range("2025-06-01 22:00", periods=6, freq="h", tz="America/New_York"))
SIZES = pd.Series(pd.Categorical(["mid", "low", None, "high"], ["low", "mid", "high"], True))


@pytest.fixture(params=["built", "added"])
def passing(request):
    """The rows that pass a filter, be they in the algorithm or in the tail."""

    def rows(cells, wanted):
        vectors = np.arange(float(len(cells)))[:, None]
        if request.param == "built":
            index = annbench.build("brute-force", vectors, attributes={"a": cells})
        else:
            index = annbench.build("brute-force", vectors[:0])
            index.add(vectors, attributes={"a": cells})
        [ids] = index.search([[-1]], len(index), filter={"a": wanted})
        return ids[ids >= 0].tolist()

    return rows


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize("form", [pd.Series.copy, pd.Series.tolist, pa.array])
@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (NANOSECONDS, "9999-12-31"),
        (NANOSECONDS, datetime.datetime(1, 1, 1)),
        (NANOSECONDS, NANOSECONDS[1]),
        (NANOSECONDS, str(NANOSECONDS[2])),
        (NANOSECONDS.dt.as_unit("s"), NANOSECONDS[0]),
        (ZONED, "2025-06-02"),
        (ZONED, pd.Timestamp("2025-06-02 05:00", tz="Europe/Paris")),
    ],
)
def test_times_compare_as_in_pandas(passing, cells, wanted, form, sign):
    time = pd.Timestamp(wanted)
    time = time if time.tz else time.tz_localize(cells.dt.tz)
    expected = [row for row, cell in enumerate(cells) if SIGNS[sign](cell, time)]
    assert passing(form(cells), {sign: wanted}) == expected


@pytest.mark.parametrize("form", [pd.Series.copy, pa.array])
def test_ordered_categories_compare_by_their_order(passing, form):
    assert passing(form(SIZES), {">=": "mid"}) == [0, 3]
    assert passing(form(SIZES), "huge") == []
    with pytest.raises(annbench.InputError, match="'low' < 'mid' < 'high'"):
        passing(form(SIZES), {"<": "huge"})


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        ([uuid.UUID(int=1), uuid.UUID(int=2)], uuid.UUID(int=2)),
        ([uuid.UUID(int=1), uuid.UUID(int=2)], uuid.UUID(int=2).hex),
        (pa.array([uuid.UUID(int=n).bytes for n in (1, 2)], pa.uuid()), uuid.UUID(int=2)),
        ([Decimal("9.5"), Decimal("10.25")], {">": 9.5}),
        (pa.array([Decimal("9.5"), Decimal("19.99")]), 19.99),
        (np.array(["a", "b"], np.dtypes.StringDType()), "b"),
        (np.array([None, "b"], np.dtypes.StringDType(na_object=None)), {">=": ""}),
    ],
)
def test_uuids_decimals_and_numpys_strings(passing, cells, wanted):
    assert passing(cells, wanted) == [1]


@pytest.mark.parametrize(
    ("built", "later"),
    [
        ([1], 1.5),
        ([True], 2),
        (["a"], 1),
        ([datetime.date(2025, 1, 1)], datetime.datetime(2025, 1, 1, 12)),
        ([datetime.datetime(2025, 1, 1)], NANOSECONDS[0]),
        (NANOSECONDS[:1], datetime.datetime(9999, 1, 1)),
        (ZONED[:1], "2025-11-02 01:30"),
        (SIZES[:1], "huge"),
        ([Decimal(1)], Decimal("1e-39")),
    ],
)
def test_a_cast_that_loses_anything_is_refused(built, later):
    index = annbench.build("brute-force", [[0]], attributes={"a": built})
    with pytest.raises(annbench.InputError, match="'a' holds"):
        index.add([[1]], attributes={"a": [later]})
    assert len(index) == 1


def test_an_empty_table_declares_the_types():
    schema = pa.schema({"price": pa.float64(), "tags": pa.list_(pa.string())})
    index = annbench.build("brute-force", np.empty((0, 1)), attributes=schema.empty_table())
    assert index.schema == schema
    for price in (10, 9.99):
        index.add([[0]], attributes={"price": [price], "tags": ["new"]})
    assert index.get([0, 1]).attributes == {"price": [10, 9.99], "tags": [{"new"}, {"new"}]}


@pytest.mark.parametrize("suffix", [".parquet", ".feather"])
@pytest.mark.parametrize(
    ("cells", "condition", "share"),
    [
        (SIZES, "a>=mid", 2 / 4),
        (ZONED, "a>=2025-06-02", 4 / 6),
        (NANOSECONDS, f"a>{NANOSECONDS[0]}", 3 / 4),
        (pd.Series([Decimal("9.5"), Decimal("10.5")]), "a<10", 1 / 2),
    ],
)
def test_a_file_keeps_its_types_in_a_run(tmp_path, suffix, cells, condition, share):
    from annbench.options import Options
    from annbench.workloads.filtered import matching_rows, with_filter

    vectors = list(np.random.default_rng(0).normal(size=(len(cells), 3)))
    path = tmp_path / f"rows{suffix}"
    getattr(pd.DataFrame({"v": vectors, "a": cells}), f"to_{suffix[1:]}")(path)
    data = annbench.load(path, query_file=path, filter=condition)
    assert set(matching_rows(with_filter(data, Options(filter=condition)))) == {share * len(cells)}


def test_an_empty_table_leaves_the_order_of_categories_to_the_first_rows():
    schema = pa.schema({"size": pa.dictionary(pa.int8(), pa.string(), ordered=True)})
    index = annbench.build("brute-force", np.empty((0, 1)), attributes=schema.empty_table())
    index.add(np.zeros((4, 1)), attributes={"size": SIZES})
    assert index.remove(filter={"size": {">=": "mid"}}) == 2


def test_a_categorical_keeps_the_type_of_its_values(passing):
    assert passing(pd.Series([1, 19.99, None], dtype="float32").astype("category"), 19.99) == [1]


def test_a_missing_time_comes_back():
    index = annbench.build("brute-force", [[0]], attributes={"a": ZONED[:1]})
    assert index.get(index.add([[1]], attributes={"a": [None]})).attributes == {"a": [None]}


def test_a_first_row_far_from_zero_keeps_later_ones_apart():
    index = annbench.build("brute-force", np.empty((0, 1)))
    for offset in (0, 1, 50):
        index.add([[1.7e9 + offset]])
    assert index.search([[1.7e9 + 50]], 3, return_distances=True)[1].tolist() == [[0, 49, 50]]
    assert index.get([1]).vectors.item() == 1.7e9 + 1


@pytest.mark.parametrize(
    "given",
    [
        {"ids": [True, 0]},
        {"ids": np.ma.array([4, 5], mask=[0, 1])},
        {"attributes": pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"])},
    ],
)
def test_what_would_be_read_as_something_else_is_refused(given):
    with pytest.raises(annbench.InputError):
        annbench.build("brute-force", np.eye(2), **given)
