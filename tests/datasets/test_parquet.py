import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

KINDS = ["b", "a"] * 20


def test_numeric_columns(tmp_path, points, loaded, assert_rows):
    frame = pd.DataFrame(points, columns=list("abc"), index=np.arange(40) ** 2)
    frame["kind"] = pd.Categorical(KINDS)
    frame["seen"] = pd.date_range("2024-01-01", periods=40)
    frame.to_parquet(tmp_path / "a.parquet")
    assert_rows(loaded(tmp_path / "a.parquet", label="kind"), points, KINDS)
    assert_rows(loaded(frame, label="kind"), points, KINDS)


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 3)]
)
def test_a_list_column_is_the_embedding(kind, tmp_path, points, loaded, assert_rows):
    columns = {"score": points[:, 0], "tags": [["x"]] * 40, "emb": pa.array(points.tolist(), kind)}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=7)
    assert_rows(loaded(tmp_path / "a.parquet"), points)
    assert_rows(loaded(tmp_path / "a.parquet", train_size=8, queries=2), points[:10])


@pytest.mark.parametrize(
    ("row", "cause"),
    [([1.0], "1 values where other rows have 3"), (None, "missing"), ([1.0, None, 2.0], "missing")],
)
def test_a_bad_embedding_is_named_or_dropped(
    row, cause, tmp_path, points, loaded, refusal, assert_rows
):
    pq.write_table(pa.table({"emb": [*points.tolist(), row]}), tmp_path / "a.parquet")
    message = refusal(tmp_path / "a.parquet")
    assert "row 40" in message and cause in message
    assert_rows(loaded(tmp_path / "a.parquet", drop_invalid=True), points)


def test_faults(tmp_path, points, refusal):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"one": points.tolist(), "two": points.tolist()}), path)
    assert "choose with --vectors" in refusal(path)
    pq.write_table(pa.table({"a": [1.5, 2.5, 3.5], "b": [7, None, 2]}), path)
    assert "row 1 (counted from 0), column 'b'" in refusal(path)
    path.write_bytes(path.read_bytes()[:-9])
    assert "truncated" in refusal(path)
