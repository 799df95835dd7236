import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

VALUES = np.random.default_rng(0).normal(scale=40, size=(30, 3)).round(2)
KINDS = ["oak", "None", "ash tree"] * 10
FRAME = pd.DataFrame(VALUES, columns=["a", "b", "c"])
LABELLED = FRAME.assign(kind=KINDS)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
BARE = CLEAN.partition("\n")[2]
LINES = CLEAN.splitlines()


def with_line(number, text):
    return "\n".join([*LINES[: number - 1], text, *LINES[number - 1 :]])


@pytest.fixture
def saved(tmp_path):
    def save(text, name="data.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": FRAME.to_csv(index=False, sep=";", decimal=","),
    "semicolons, no header": FRAME.to_csv(index=False, sep=";", decimal=",", header=False),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": FRAME.to_string(index=False),
    "padded": CLEAN.replace(",", " , "),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "BOM, no header": "\ufeff" + BARE,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "empty rows": with_line(9, ",,") + "\n,,\n",
    "title": "Readings, taken in 2024\n\n" + CLEAN,
    "padded title": "Readings,,\nExported,2024,\n,,\n" + CLEAN,
    "title, no header": "Readings\n" + BARE,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "savetxt": "# a b c\n" + BARE.replace(",", " "),
    "pandas index": FRAME.to_csv(),
    "pandas index, saved twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "shuffled index, no header": FRAME.sample(frac=1, random_state=0).to_csv(header=False),
    "numbered header": pd.DataFrame(VALUES).to_csv(index=False),
    "numbered header and index": pd.DataFrame(VALUES).to_csv(),
    "R row names": FRAME.to_csv(index_label=False),
    "ids": FRAME.assign(customerId=np.arange(30) ** 3 % 101).to_csv(index=False),
    "names": FRAME.assign(name=[f"tree {row}" for row in range(30)]).to_csv(index=False),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas below the header": "a,b,c\n" + BARE.replace("\n", ",\n"),
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "lists": pd.DataFrame({"n": VALUES[:, 0], "vector": VALUES.tolist()}).to_csv(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_as_people_save_it(spelling, saved, loaded, assert_rows):
    assert_rows(loaded(saved(SPELLINGS[spelling], "DATA.CSV")), VALUES)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    marks=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    order=st.permutations(list(LABELLED)),
    index=st.booleans(),
    header=st.booleans(),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_labels_follow_their_rows(
    marks, order, index, header, ending, tmp_path_factory, loaded, assert_rows
):
    path = tmp_path_factory.mktemp("csv") / "data.csv"
    LABELLED[order].to_csv(
        path, sep=marks[0], decimal=marks[1], index=index, header=header, lineterminator=ending
    )
    data = loaded(path, label="kind" if header else str(order.index("kind") + 1 + index))
    assert_rows(data, LABELLED[order].drop(columns="kind"), KINDS)


FAULTS = {
    with_line(5, "1.5,,2"): "line 5, column 'b': the value is missing",
    with_line(5, "\n\nNA,NA,NA"): "line 7, column 'a': the value is missing",
    with_line(2, "1.5,2,-inf"): "line 2, column 'c': the value is infinite",
    with_line(5, "1.5,1e99,2"): "line 5, column 'b': 1e+99 is too large",
    with_line(5, "1.5,#REF!,2"): "line 5, column 'b': '#REF!' is not a number",
    with_line(5, "1.5,\x1b[2J,2"): r"'\x1b[2J' is not a number",
    with_line(2, "1.5,2"): "line 2: 2 cells where other rows have 3",
    with_line(2, "1.5,2,3,4"): "line 2: 4 cells",
    with_line(20, "1.5,2"): "line 20: 2 cells",
    with_line(20, "1.5,2,3,4"): "line 20: 4 cells",
    with_line(2, "mm,kg,s"): "line 2, column 'a': 'mm' is not a number",
}


@pytest.mark.parametrize("text", FAULTS, ids=FAULTS.values())
def test_a_bad_row_is_named_or_dropped(text, saved, loaded, refusal, assert_rows):
    message = refusal(saved(text))
    assert "data.csv" in message and FAULTS[text] in message and "--drop-invalid" in message
    data = loaded(saved(text), drop_invalid=True)
    assert_rows(data, VALUES)
    assert any(note.startswith("Dropped 1 ") for note in data.notes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,c\n", "no rows of data"),
        ("\n\n", "no rows of data"),
        (CLEAN.replace(".", ","), "the header has 3 cells where the rows have 6"),
        ("1.5,oops,2\n" + BARE, "--header or --no-header"),
        ("400,410,420\n" + BARE, "--header or --no-header"),
        (CLEAN + "Total,1,2\n", "line 32: 'Total' begins a row of totals"),
        (FRAME.assign(b=[f"{b}%" for b in FRAME.b]).to_csv(), "%' is not a plain number"),
        (with_line(5, '1.5,"2,25",3'), "line 5, column 'b': '2,25' does not use the decimal mark"),
        (with_line(5, '1.5,"2,3'), "line"),
        (LABELLED.to_csv(), "pass --label 'kind'"),
        (FRAME.assign(grade=[0, 1] * 15).to_csv(index=False), "'grade' looks like class labels"),
        (FRAME.assign(y=[0, 1] * 15).to_csv(header=False), "'5' looks like class labels"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_unclear_is_refused(text, cause, saved, refusal):
    assert cause in refusal(saved(text))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("classes", [["grün", "weiß", "blau"], ["é", "e", "a"], ["5 €", "x", "y"]])
def test_the_encodings_of_excel(encoding, classes, saved, loaded, assert_rows):
    text = FRAME.assign(label=classes * 10).to_csv(index=False, sep=";", decimal=",")
    assert_rows(loaded(saved(text, encoding=encoding)), VALUES, classes * 10)


def test_another_encoding_is_named(saved, refusal):
    assert "UTF-8" in refusal(saved(CLEAN, encoding="utf-16-le"))


def test_thousands_or_decimals_is_the_users_choice(saved, loaded, refusal, assert_rows):
    path = saved("a;b\n1.250;7\n3.500;9\n999;2\n")
    assert "'1.250'" in refusal(path)
    assert_rows(loaded(path, decimal=","), [[1250, 7], [3500, 9], [999, 2]])
    assert_rows(loaded(path, decimal="."), [[1.25, 7], [3.5, 9], [999, 2]])


def test_a_first_row_that_starts_to_count_is_data(saved, loaded, assert_rows):
    rows = np.c_[np.arange(30) % 7, 1 + np.arange(30) % 5, VALUES]
    text = pd.DataFrame(rows).to_csv(index=False, header=False, float_format="%g")
    assert_rows(loaded(saved(text), keep="1"), rows)


def test_the_user_settles_headers_and_columns(saved, loaded, refusal, assert_rows):
    assert_rows(loaded(saved("400,410,420\n" + BARE), header=True), VALUES)
    assert_rows(loaded(saved("4,1,2\n" + BARE), header=False), np.r_[[[4, 1, 2]], VALUES])
    graded = FRAME.assign(grade=[0, 1] * 15)
    path = saved(graded.to_csv(index=False))
    assert_rows(loaded(path, label="-1"), VALUES, graded.grade)
    assert_rows(loaded(path, keep="grade"), graded)
    assert_rows(loaded(path, ignore="Grade,1"), VALUES[:, 1:])
    assert "did you mean 'grade'" in refusal(path, label="grad")
    assert loaded(path, label="a").task == "regression"


def test_notes_say_what_was_understood(saved, loaded):
    frame = FRAME.assign(label=KINDS, note=[f"n{row}" for row in range(30)])
    assert loaded(saved("Trees\n" + frame.to_csv(sep=";", decimal=","))).notes == (
        "data: 24 training rows, 6 queries, 3 dimensions, euclidean, 3 classes",
        "Text: separated by semicolons, decimal commas, header on line 2, "
        "everything above line 2 skipped",
        "Columns used: 'a', 'b', 'c'",
        "Label: column 'label'",
        "Columns left out: '' (an id or row number; see --keep); 'note' (text)",
        "Queries: held out at random, stratified by label (seed 0); never indexed",
    )


def test_query_columns_are_matched_to_the_training_columns(saved, loaded, refusal):
    train = saved(LABELLED.to_csv())
    queries = LABELLED[:5]
    for text, labelled in [
        (queries[["kind", "c", "a", "b"]].to_csv(index=False), True),
        (queries.to_csv(header=False), True),
        (FRAME[:5].to_csv(index=False, header=False), False),
    ]:
        data = loaded(train, label="kind", query_file=saved(text, "queries.csv"))
        np.testing.assert_array_equal(data.test, VALUES[:5].astype("f4"))
        assert (data.test_labels is not None) == labelled
    lacking = saved(FRAME[["a", "c"]].to_csv(), "queries.csv")
    assert "lacks columns" in refusal(train, label="kind", query_file=lacking)


@pytest.mark.parametrize("header", [True, False])
def test_columns_of_one_name_stay_apart_in_the_queries(saved, loaded, header):
    frame = FRAME.set_axis(["a", "a", "a"], axis=1)
    train = saved(frame.to_csv(index=False))
    queries = saved(frame[:5].to_csv(index=False, header=header), "queries.csv")
    for ignore, kept in [((), [0, 1, 2]), ("2", [0, 2])]:
        data = loaded(train, query_file=queries, ignore=ignore)
        np.testing.assert_array_equal(data.test, VALUES[:5, kept].astype("f4"))


def test_every_file_may_be_named_from_home(saved, loaded, monkeypatch):
    monkeypatch.setenv("HOME", str(saved(CLEAN, "rows.csv").parent))
    saved("\n".join(KINDS), "labels.csv")
    saved("\n".join(map(str, range(30))), "truth.csv")
    labels = dict.fromkeys(["label_file", "query_label_file"], "~/labels.csv")
    data = loaded("~/rows.csv", query_file="~/rows.csv", truth_file="~/truth.csv", **labels)
    assert len(data.test_labels) == 30


def test_train_size_stops_reading(saved, loaded, assert_rows):
    data = loaded(saved(with_line(25, "1,2,3,4,5")), train_size=8, queries=2)
    assert_rows(data, VALUES[:10])


def test_a_long_row_is_found_where_pandas_starts_a_new_block(saved, refusal):
    lines = [",".join(["0.5"] * 600)] * 1100
    lines[1024] += ",7"
    assert "line 1025: 601 cells" in refusal(saved("\n".join(lines)))
