"""Ids and the columns of filters come out of every kind of table as they were written."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import annbench
from annbench.options import RunOptions
from annbench.workloads.filtered import with_filter

BIG = 2**60
OWNERS = [BIG + 1, BIG + 2, None, BIG + 1, BIG + 3, BIG + 2]
VECTORS = [[row + 0.5, 0.25, 1.5] for row in range(6)]


def write_csv(path, **columns):
    table = pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in columns.items()})
    table.assign(v=VECTORS[: len(table)]).to_csv(path, index=False)


def records(**columns):
    rows = zip(*columns.values(), VECTORS, strict=False)
    return [dict(zip([*columns, "v"], row, strict=True)) for row in rows]


def write_jsonl(path, **columns):
    path.write_text("\n".join(map(json.dumps, records(**columns))))


def write_json(path, **columns):
    path.write_text(json.dumps(records(**columns), indent=1))


def write_parquet(path, **columns):
    pq.write_table(pa.Table.from_pylist(records(**columns)), path)


WRITERS = {"csv": write_csv, "jsonl": write_jsonl, "json": write_json, "parquet": write_parquet}


def rows_for_each_query(path, filter):
    """With the file's own rows as its queries."""
    options = {"filter": filter, "query_file": path, "vectors": "v"}
    data = with_filter(annbench.load(path, **options), RunOptions(**options))
    groups = data.attributes.groups(data.filter, len(data.test))
    by_query = {query: sorted(rows.tolist()) for queries, rows in groups for query in queries}
    return [by_query[query] for query in range(len(data.test))]


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_gap_merges_no_tenants(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"rows.{suffix}", owner=OWNERS)
    assert rows_for_each_query(path, "owner") == [[0, 3], [1, 5], [], [0, 3], [4], [1, 5]]
    assert annbench.load(path, queries=0).train_attributes["owner"].tolist() == OWNERS


def test_nor_does_one_in_a_frame_or_in_one_shard(tmp_path):
    frame = pd.DataFrame({"owner": pd.array(OWNERS, "Int64"), "v": VECTORS})
    assert annbench.load(frame, queries=0).train_attributes["owner"].tolist() == OWNERS
    write_parquet(tmp_path / "1.parquet", owner=[BIG + 1, BIG + 2])
    write_parquet(tmp_path / "2.parquet", owner=[None, 7])
    assert rows_for_each_query(tmp_path, "owner") == [[0], [1], [], [3]]


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("tags", [["a", "b"], [BIG + 1, BIG + 2]])
def test_missing_tags_match_no_row_and_no_tags_match_all(tmp_path, suffix, tags):
    cells = [tags, tags[:1], None, [], [tags[1], None]]
    WRITERS[suffix](path := tmp_path / f"rows.{suffix}", tags=cells)
    assert rows_for_each_query(path, "tags") == [[0], [0, 1], [], [0, 1, 2, 3, 4], []]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "parquet"])
def test_text_that_looks_like_a_list_stays_text_where_lists_exist(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"rows.{suffix}", name=["['a']", "['a', 'b']"])
    assert rows_for_each_query(path, "name") == [[0], [1]]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json"])
@pytest.mark.parametrize(
    "ids",
    [
        [2**63 + 1, 2**63 + 2, 5],
        [2**64 + 1, 2**64 + 2, -1],
        ["2024-01-01", "2024-01-02", "2024-01-03"],
        ["007", "7", "08"],
        ["1.10", "1.1", "1e5"],
        ["NA", "null", "nan"],
    ],
    ids=str,
)
def test_ids_are_as_written(tmp_path, suffix, ids):
    WRITERS[suffix](path := tmp_path / f"rows.{suffix}", id=ids)
    assert annbench.load(path, queries=0).train_ids.tolist() == ids


@pytest.mark.parametrize(
    ("cells", "filter", "rows"),
    [
        (["007", "7", "007"], "a", [[0, 2], [1], [0, 2]]),
        (["007", "008"], "a=007", [[0]] * 2),
        (["1.1", "1.10", "1.2"], "a=1.10", [[1]] * 3),
        (["5.00", "5.50"], "a=5", [[0]] * 2),
        ([2**63 + 1, 2**63 + 2, None], "a", [[0], [1], []]),
        (["\\N", "acme", "\\N"], "a", [[], [1], []]),
        (["['a, x' 'b']", "['b']"], "a=b", [[0, 1]] * 2),
        (["[a, b]", "[b]", "[c]"], "a=b", [[0, 1]] * 3),
        (['{a,"b c"}', '{"b c"}', "{}"], "a=b c", [[0, 1]] * 3),
        (["NA", "EU", "NA"], "a", [[0, 2], [1], [0, 2]]),
        (["NA", "acme", "NA"], "a", [[], [1], []]),
        (["acme ", "acme", "other"], "a", [[0, 1], [0, 1], [2]]),
        (["01", "09", "10"], "a<9", [[0]] * 3),
        (["1,200.50", "9.25", "100"], "a<500", [[1, 2]] * 3),
        (["2025/1/9", "2025/10/1", None], "a<2025-05-01", [[0]] * 3),
        (["2025-05-01 09:00", "2025-05-01 11:00"], "a>=2025-05-01T10:00", [[1]] * 2),
        (["TRUE", "FALSE", None], "a=true", [[0]] * 3),
        (["['a' 'b']", "['b']", "['a']"], "a=a", [[0, 2]] * 3),
    ],
    ids=str,
)
def test_a_filters_column_in_a_text_file(tmp_path, cells, filter, rows):
    write_csv(path := tmp_path / "rows.csv", a=cells)
    assert rows_for_each_query(path, filter) == rows


@pytest.mark.parametrize(
    ("cells", "filter", "cause"),
    [
        (["100", "9", "TBD"], "a<50", "'TBD' is not a plain number"),
        (["1/6/2025", "2/1/2020", "3/1/2020"], "a>=2025-01-01", "'1/6/2025'"),
        (["2025-01-01", "2025-02-01", "soon"], "a>=2025-01-15", "'soon'"),
        (["['a']", "['b']", "a, b"], "a", "line 4, column 'a'"),
        (["1.15292E+18", "1.15292E+18", "7"], "a", "cannot keep numbers as large"),
    ],
    ids=str,
)
def test_a_column_that_would_mislead_a_filter_is_refused(tmp_path, cells, filter, cause):
    write_csv(path := tmp_path / "rows.csv", a=cells)
    with pytest.raises(annbench.InputError, match=cause):
        rows_for_each_query(path, filter)


def test_a_field_of_mixed_type_spoils_nothing_else(tmp_path):
    write_jsonl(path := tmp_path / "rows.jsonl", page=[1, "iv", {"from": 2}, [3], None, 1.5])
    np.testing.assert_array_equal(annbench.load(path, queries=0).train, VECTORS)


def test_values_that_print_alike_are_kept_apart_and_named(tmp_path):
    write_jsonl(path := tmp_path / "rows.jsonl", a=["x y", "x\N{NO-BREAK SPACE}y"])
    assert rows_for_each_query(path, "a") == [[0], [1]]
    data = with_filter(annbench.load(path, query_file=path), RunOptions(filter="a"))
    assert "'x y' and 'x\\xa0y' differ only" in data.notes[-1]


@pytest.mark.parametrize(
    "shards",
    [(["007", "008"], [7, 8]), ([7, 8], ["007", "008"]), (["NA", "NA"], ["EU", "NA"])],
    ids=str,
)
def test_codes_mean_the_same_in_every_shard(tmp_path, shards):
    for number, cells in enumerate(shards):
        write_csv(
            tmp_path / f"{number}.csv", id=[f"{98 + 2 * number + n:03}" for n in (0, 1)], a=cells
        )
    data = annbench.load(tmp_path, filter="a", queries=0)
    assert data.train_attributes["a"].tolist() == [str(cell) for own in shards for cell in own]
    assert data.train_ids.tolist() == ["098", "099", "100", "101"]
