"""Files as databases, stores and other tools write them."""

import csv
import json
import struct

import h5py
import numpy as np
import pandas as pd
import pytest

import annbench
from annbench.workloads.updates import update_steps

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(12, 16)).astype(np.float32)
KEYS = [f"k{row}" for row in range(12)]
KEYED = dict(zip(KEYS, ROWS.tolist(), strict=True))


def whole(path, **options):
    return annbench.load(path, queries=0, **options)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("delimiter", [",", "\t", ";"])
@pytest.mark.parametrize("seed", range(4))
def test_pgvectors_export_of_documents_with_line_breaks(tmp_path, seed, delimiter, header):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(6, 3072)).astype(np.float32)
    with (path := tmp_path / "export.csv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerows([["id", "embedding", "document"]] * header)
        for row, vector in enumerate(vectors):
            words = random.choice(["quiet ", "stone ", "lamp\n", "33\n", "\n"], 150)
            writer.writerow([f"doc-{row}", f"[{','.join(map(str, vector))}]", "".join(words)])
    np.testing.assert_array_equal(whole(path).train, vectors)


@pytest.mark.parametrize(("mark", "named"), [(":", ":"), ("\t", "tab"), ("~", "~")])
def test_a_delimiter_can_be_named(tmp_path, mark, named):
    np.savetxt(path := tmp_path / "rows.csv", ROWS, delimiter=mark)
    np.testing.assert_array_equal(whole(path, delimiter=named).train, ROWS)


@pytest.mark.parametrize(
    "bad", [["1.5,x,2.5"] * 13, ["1,2", "1,2,3,4", "7"] * 5, ["1.5,,2.5", "1,2"] * 7]
)
def test_most_of_a_file_is_never_dropped(tmp_path, bad):
    good = [",".join(map(str, row[:3])) for row in ROWS]
    (path := tmp_path / "rows.csv").write_text("\n".join(["a,b,c", *good, *bad]))
    with pytest.raises(annbench.InputError, match="does not drop most of a file"):
        whole(path, drop_invalid=True, keep="b")


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document",
    [
        KEYED,
        {"embedding_dict": KEYED, "text_id_to_ref_doc_id": dict.fromkeys(KEYS, "d"), "meta": {}},
        {key: {"embedding": row, "page": 1} for key, row in KEYED.items()},
        {"ids": KEYS, "id": KEYS, "embeddings": ROWS.tolist(), "included": ["embeddings"]},
    ],
    ids=["keyed", "LlamaIndex", "records by id", "columns"],
)
def test_json_with_keys_as_ids(tmp_path, document, indent):
    (path := tmp_path / "store.json").write_text(json.dumps(document, indent=indent))
    data = whole(path)
    assert (data.train.tolist(), data.train_ids.tolist()) == (ROWS.tolist(), KEYS)


@pytest.mark.parametrize("rows", [3, 12])
@pytest.mark.parametrize("orient", ["dict", "index", "split", "records", "list"])
def test_a_frame_in_each_of_pandass_layouts(tmp_path, orient, rows):
    frame = pd.DataFrame(ROWS[:rows, :8].astype(float)).add_prefix("f").assign(label="a")
    text = json.dumps(frame.to_dict(orient))
    (path := tmp_path / "frame.json").write_text(text)
    np.testing.assert_array_equal(whole(path, label="label").train, ROWS[:rows, :8])


def test_lists_that_may_be_rows_or_columns_are_asked_about(tmp_path, refusal):
    (path := tmp_path / "lists.json").write_text(
        json.dumps(dict(zip("abc", ROWS.T.tolist(), strict=False)))
    )
    assert "--header" in refusal(path)
    assert whole(path, header=True).train.shape == (12, 3)
    assert whole(path, header=False).train.shape == (3, 12)


@pytest.mark.parametrize("as_row", [list, lambda row: {"v": row}])
def test_json_documents_in_a_row(tmp_path, as_row):
    text = "\n".join(json.dumps(as_row(row), indent=1) for row in ROWS.tolist())
    (path := tmp_path / "rows.json").write_text(text)
    np.testing.assert_array_equal(whole(path).train, ROWS)


def test_a_quote_in_postgresqls_text_format_joins_no_rows(tmp_path):
    texts = ['"open', "plain", 'shut"'] * 4
    lines = [f"{row}\t{text}" for row, text in zip(ROWS.tolist(), texts, strict=True)]
    (path := tmp_path / "copy.tsv").write_text("\n".join(["v\ttext", *lines]))
    np.testing.assert_array_equal(whole(path).train, ROWS)


def test_a_comma_and_a_line_break_in_a_document_are_no_stray_quote(tmp_path):
    frame = pd.DataFrame({"text": "January 5, 2024\nDear all", "v": ROWS.tolist()})
    frame.to_csv(path := tmp_path / "letters.csv", index=False)
    np.testing.assert_array_equal(whole(path).train, ROWS)


def test_ids_are_not_searched_for_want_of_vectors(tmp_path, refusal):
    frame = pd.DataFrame({"id": range(12), "v": [f"{{1:0.{n},9:0.5}}/10" for n in range(12)]})
    frame.to_csv(path := tmp_path / "sparse.csv", index=False)
    assert "no numbers but the column 'id'" in refusal(path)


def test_json_that_is_cut_short_is_pointed_at(tmp_path, refusal):
    lines = [json.dumps({"v": row}) for row in ROWS.tolist()]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(lines)[:-9])
    assert "line 12" in refusal(path)


def test_chromas_folder(tmp_path):
    pd.DataFrame({"uuid": ["u"], "name": ["n"]}).to_parquet(tmp_path / "chroma-collections.parquet")
    table = pd.DataFrame({"collection_uuid": "u", "id": KEYS, "embedding": list(ROWS)})
    table.to_parquet(tmp_path / "chroma-embeddings.parquet")
    (tmp_path / "index").mkdir()
    (tmp_path / "index" / "index_u.bin").write_bytes(bytes(10**5))
    data = whole(tmp_path)
    assert (data.train.tolist(), data.train_ids.tolist()) == (ROWS.tolist(), KEYS)


def test_node2vecs_output(tmp_path):
    lines = [" ".join([str(7 * at), *map(str, row)]) for at, row in enumerate(ROWS)]
    (path := tmp_path / "graph.emb").write_text("\n".join(["12 16", *lines]))
    data = whole(path)
    assert (data.train.tolist(), data.train_ids[1]) == (ROWS.tolist(), "7")


def test_fps(tmp_path, refusal):
    packed = np.packbits(ROWS > 0, axis=1)
    lines = [f"{bytes(row).hex()}\t{key}" for row, key in zip(packed, KEYS, strict=True)]
    (path := tmp_path / "prints.fps").write_text("\r\n".join(["#FPS1", "#num_bits=16", *lines]))
    data = whole(path)
    assert (data.metric, data.vector_type) == ("jaccard", "bits")
    assert (data.train.tolist(), data.train_ids.tolist()) == (packed.tolist(), KEYS)
    path.write_text("\n".join([*lines, "ff\tshort"]))
    assert "line 13: 8 bits" in refusal(path)


ARFF = """% a comment
@RELATION 'a relation'
@attribute wet {false,true}
@attribute 'größe in m' REAL
@attribute note string
@attribute warm { yes, no }
@attribute strength real
@attribute kind {a,'b b',"ü"}

@data
true,1.5,'it\\'s, 5%',no,5.8,a
false, 2.5, plain, yes, 5.9, 'b b' % another
{1 3.5, 2 x, 4 5.8, 5 ü}
true,4.5,?,no,5.9,"b b", {2}
"""


def test_arff_has_flags_quotes_sparse_rows_and_a_declared_task(tmp_path):
    (path := tmp_path / "table.arff").write_text(ARFF, "utf-8")
    data = whole(path, label="kind", ignore="strength")
    assert data.train.tolist() == [[1, 1.5, 0], [0, 2.5, 1], [0, 3.5, 1], [1, 4.5, 0]]
    assert data.label_values(data.train_labels).tolist() == ["a", "b b", "ü", "b b"]
    assert data.train_attributes["note"].tolist() == ["it's, 5%", "plain", "x", None]
    assert whole(path, label="wet").classes == ("false", "true")
    assert whole(path, label="strength").train_labels.tolist() == [5.8, 5.9, 5.8, 5.9]


def test_arff_has_bare_values_dates_and_unlabelled_queries(tmp_path, refusal):
    head = "@relation r\n@attribute x real\n@attribute day date 'MM/dd/yyyy'\n"
    head += "@attribute class {<10%, a b}\n@data\n"
    (path := tmp_path / "rows.arff").write_text(f"{head}1.5,01/06/2025,<10%\n2.5,?, a b")
    data = whole(path, label="class")
    assert data.classes == ("<10%", "a b")
    assert data.train_attributes["day"][0].month == 1
    (other := tmp_path / "other.arff").write_text(f"{head}3.5,?,?")
    assert annbench.load(path, label="class", query_file=other).test.tolist() == [[3.5]]
    for row, cause in {"1,?,c": "not a declared value", "{0 1.5": "in braces"}.items():
        other.write_text(head + row)
        assert cause in refusal(other)


@pytest.mark.parametrize("wider", ["1 1:1 2:1 4:9", "1 0:9 1:1 2:1"])
@pytest.mark.parametrize("last", [3, 300], ids=["dense", "sparse"])
def test_svmlight_files_that_use_further_features(tmp_path, wider, last):
    from sklearn.datasets import load_svmlight_files

    wider = wider.replace("4:9", f"{last + 1}:9")
    (first := tmp_path / "part-1.svm").write_text(f"0 1:1 2:2 {last}:3\n1 1:4 2:5\n")
    (second := tmp_path / "part-2.svm").write_text(f"{wider}\n0 1:2 2:2\n")
    wanted = [matrix.toarray().tolist() for matrix in load_svmlight_files([first, second])[::2]]

    def listed(rows):
        return (rows.toarray() if hasattr(rows, "toarray") else rows).tolist()

    data = annbench.load(first, query_file=second)
    assert [listed(data.train), listed(data.test)] == wanted
    assert listed(whole(tmp_path).train) == wanted[0] + wanted[1]


def test_a_tensor_of_another_type_spoils_nothing_else(tmp_path, refusal):
    header = {
        "scales": {"dtype": "F8_E4M3", "shape": [2, 4], "data_offsets": [0, 8]},
        "embeddings": {"dtype": "F32", "shape": [12, 16], "data_offsets": [8, 8 + ROWS.nbytes]},
    }
    text = json.dumps(header).encode()
    path = tmp_path / "model.safetensors"
    path.write_bytes(struct.pack("<Q", len(text)) + text + bytes(8) + ROWS.tobytes())
    np.testing.assert_array_equal(whole(path).train, ROWS)
    assert "F8_E4M3, which is not read" in refusal(path, vectors="scales")


CODES = np.int8([0, 1, 2] * 4)
KINDS = np.array([b"a", b"b", b"c"])


def compound_obs(file):
    file["obs"] = np.rec.fromarrays([np.array(KEYS, "S"), CODES], names=["index", "kind"])
    file["obsm"] = ROWS.view([("X_pca", "<f4", (16,))]).ravel()
    file["uns/kind_categories"] = KINDS


def separate_categories(file):
    file["obsm/X_pca"], file["obs/index"] = ROWS, KEYS
    file["obs/kind"], file["obs/__categories/kind"] = CODES, KINDS


def nullable_columns(file):
    file["obsm/X_pca"] = ROWS
    file["obs/index/values"], file["obs/index/mask"] = KEYS, np.zeros(12, bool)
    file["obs/kind/codes"] = CODES
    file["obs/kind/categories/values"] = KINDS
    file["obs/kind/categories/mask"] = np.zeros(3, bool)
    file["obs/batch/values"], file["obs/batch/mask"] = CODES, np.arange(12) == 5


@pytest.mark.parametrize("write", [compound_obs, separate_categories, nullable_columns])
def test_each_layout_of_anndata(tmp_path, refusal, write):
    with h5py.File(path := tmp_path / "cells.h5ad", "w") as file:
        file["X"] = np.ones((12, 30), np.float32)
        write(file)
    data = whole(path, label="kind", vectors="X_pca", id="index")
    assert (data.train.tolist(), data.train_ids.tolist()) == (ROWS.tolist(), KEYS)
    assert data.label_values(data.train_labels).tolist() == [*"abc"] * 4
    assert "did you mean 'kind'" in refusal(path, label="kinds")
    if write is nullable_columns:
        assert "row 5 (counted from 0), column 'batch'" in refusal(path, label="batch")


def test_anndatas_queries_have_labels_and_the_same_genes(tmp_path, refusal):
    for name, genes in {"rows": KEYS, "same": KEYS, "other": KEYS[::-1]}.items():
        with h5py.File(tmp_path / f"{name}.h5ad", "w") as file:
            file["X"], file["var/_index"], file["obs/kind"] = ROWS[:, :12], genes, CODES
    rows = tmp_path / "rows.h5ad"
    data = annbench.load(rows, label="kind", query_file=tmp_path / "same.h5ad")
    assert data.test_labels.tolist() == CODES.tolist()
    assert "another order" in refusal(rows, query_file=tmp_path / "other.h5ad")


def test_no_message_is_long(refusal):
    arrays = {f"{number}" * 5000: ROWS for number in range(40)}
    assert len(refusal(arrays)) < 1000
    assert len(refusal(arrays, vectors="other")) < 1000


def test_a_runbooks_section_can_be_chosen(tmp_path):
    step = "{{max_pts: 12, 1: {{operation: insert, start: 0, end: {}}}, 2: {{operation: search}}}}"
    (path := tmp_path / "book.yaml").write_text(f"small: {step.format(5)}\nlarge: {step.format(9)}")
    data = whole(ROWS)
    assert [len(update_steps(f"{path}:{s}", data, 1, 0)[0].rows) for s in ("small", "large")] == [
        5,
        9,
    ]
    for how, advice in {path: "book.yaml:small", f"{path}:smal": "did you mean"}.items():
        with pytest.raises(annbench.InputError, match=advice):
            update_steps(how, data, 1, 0)
