"""One table in every format, shards of it, and the ways in which embeddings are written."""

import gzip
import json
import re
import unicodedata

import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import save_file
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

import annbench

X = (np.random.default_rng(0).integers(-100, 100, (60, 8)) / 32).astype(np.float32)
Y = np.arange(60) % 3
WORDS = [f"w{row}" for row in range(60)]
FLAT = pd.DataFrame(X, columns=list("abcdefgh")).assign(label=Y)
LISTS = pd.DataFrame({"id": np.arange(60) * 7, "text": WORDS, "emb": X.tolist(), "label": Y})


def lines(words=WORDS):
    return "".join(f"{w} {' '.join(map(str, row))} \n" for w, row in zip(words, X, strict=True))


def arrow_stream(path):
    table = pa.Table.from_pandas(LISTS)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 7)


def arff(path):
    names = "".join(f"@attribute {name} numeric\n" for name in "abcdefgh")
    rows = FLAT.to_csv(index=False, header=False)
    path.write_text(f"@relation r\n{names}@attribute class {{0,1,2}}\n@data\n{rows}")


def mat_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({"X": X.T, "y": Y[None]})


def word2vec(path):
    rows = (
        word.encode() + b" " + row.tobytes() + b"\n" for word, row in zip(WORDS, X, strict=True)
    )
    path.write_bytes(b"60 8\n" + b"".join(rows))


LABELLED = {
    "a.csv.gz": lambda path: FLAT.to_csv(path, index=False),
    "a.jsonl": lambda path: LISTS.to_json(path, orient="records", lines=True),
    "a.jsonl.gz": lambda path: LISTS.to_json(path, orient="records", lines=True),
    "a.json": lambda path: LISTS.to_json(path, orient="records"),
    "a.feather": LISTS.to_feather,
    "a.arrow": arrow_stream,
    "a.parquet": LISTS.to_parquet,
    "a.safetensors": lambda path: save_file({"embeddings": X, "labels": Y}, path),
    "bf16.safetensors": lambda path: save_file({"e": X.astype(ml_dtypes.bfloat16), "y": Y}, path),
    "from-1.svm": lambda path: dump_svmlight_file(X, Y, str(path), zero_based=False),
    "from-0.libsvm": lambda path: dump_svmlight_file(X, Y, str(path)),
    "a.arff": arff,
    "a.mat": lambda path: io.savemat(path, {"X": X, "y": Y, "about": "text"}),
    "sparse.mat": lambda path: io.savemat(
        path, {"fea": sparse.csc_array(X.astype(float)), "gnd": Y}
    ),
    "v73.mat": mat_73,
}
UNLABELLED = {
    "glove.txt": lambda path: path.write_text(
        lines(['"', ",", "#", "1990", "null", '"a', *WORDS[6:-2], ". . .", "total"])
    ),
    "counted.txt": lambda path: path.write_text("60 8\n" + lines()),
    "a.vec": lambda path: path.write_text("60 8\n" + lines(["\xa0", *WORDS[1:]])),
    "a.vec.gz": lambda path: path.write_bytes(gzip.compress(lines().encode())),
    "quotes.tsv": lambda path: path.write_text(
        lines(['"a', *WORDS[1:-1], '"b']).replace(" ", "\t")
    ),
    "a.bin": word2vec,
    "wide.fbin": lambda path: path.write_bytes(np.array([60, 8], "<u8").tobytes() + X.tobytes()),
    "a.fbin.crop_nb_60": lambda path: path.write_bytes(
        np.array([999, 8], "<u4").tobytes() + X.tobytes()
    ),
}


@pytest.mark.parametrize("name", [*LABELLED, *UNLABELLED])
def test_every_format_gives_the_same_rows(name, tmp_path, loaded):
    (LABELLED | UNLABELLED)[name](tmp_path / name)
    data, wanted = loaded(tmp_path / name), loaded((X, Y) if name in LABELLED else X)
    for part in ("train", "test", "train_labels", "test_labels"):
        np.testing.assert_array_equal(getattr(data, part), getattr(wanted, part))


@pytest.mark.parametrize("name", sorted({*LABELLED, *UNLABELLED} - {"quotes.tsv", "glove.txt"}))
def test_a_damaged_file_is_refused_in_one_line(name, tmp_path, refusal):
    (LABELLED | UNLABELLED)[name](path := tmp_path / name)
    whole = path.read_bytes()
    path.write_bytes(whole[:40] + b"\x01 x:" + whole[len(whole) // 2 : -9])
    assert name in refusal(path)


def test_anndata(tmp_path, loaded, assert_rows):
    matrix = sparse.csr_array(X)
    with h5py.File(path := tmp_path / "a.h5ad", "w") as file:
        file.update({f"X/{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")})
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": X.shape})
        file.update(
            {"obs/type/codes": Y, "obs/type/categories": ["B", "T", "NK"], "obsm/X_pca": X[:, :3]}
        )
    assert_rows(loaded(path, label="type"), X, ["B", "T", "NK"] * 20)
    assert_rows(loaded(path, vectors="X_pca"), X[:, :3])


def test_a_point_cloud_is_its_first_three_columns(tmp_path, loaded, assert_rows):
    np.savetxt(tmp_path / "a.xyz", np.c_[X[:, :3], 255 * np.tri(60, 3)])
    assert_rows(loaded(tmp_path / "a.xyz"), X[:, :3])


def test_svmlight_queries_may_lack_features(tmp_path, loaded):
    dump_svmlight_file(X, Y, str(tmp_path / "a.svm"))
    (tmp_path / "q.svm").write_text("1 2:5\n")
    data = loaded(tmp_path / "a.svm", query_file=tmp_path / "q.svm")
    assert data.test.tolist() == [[0, 0, 5, 0, 0, 0, 0, 0]]


SPELLINGS = {
    "braces": lambda row: "{" + ",".join(map(str, row)) + "}",
    "nested": lambda row: str([row.tolist()]),
    "bare": lambda row: ",".join(map(str, row)),
    "spaces": lambda row: " ".join(map(str, row)),
    "bars": lambda row: "|".join(map(str, row)),
    "scalars": lambda row: str(list(row)),
    "tensor": lambda row: f"tensor({row.tolist()}, device='cuda:0')",
    "repr": repr,
    "str": str,
    "json strings": lambda row: json.dumps(list(map(str, row))),
}


def beside_metadata(cells):
    return pd.DataFrame(
        {"text": WORDS, "tokens": Y * 50 + np.arange(60), "score": X[:, 0], "embedding": cells}
    )


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("separator", ",;\t")
def test_an_embedding_as_text(spelling, separator, tmp_path, loaded, assert_rows):
    beside_metadata([*map(SPELLINGS[spelling], X)]).to_csv(tmp_path / "a.csv", sep=separator)
    assert_rows(loaded(tmp_path / "a.csv"), X)


@pytest.mark.parametrize("marks", [";|", ";,", ", ", "\t,"])
def test_a_bare_embedding_after_an_id(marks, tmp_path, loaded, assert_rows):
    text = lines().replace(" \n", "\n").replace(" ", marks[1])
    (tmp_path / "a.csv").write_text(re.sub(r"(w\d+).", rf"\1{marks[0]}", text))
    assert_rows(loaded(tmp_path / "a.csv"), X)


def test_an_embedding_that_cannot_be_read_as_it_is(tmp_path, loaded, refusal, assert_rows):
    elided = [np.array2string(row, threshold=4) for row in X]
    assert "'embedding': NumPy shortened" in refusal(beside_metadata(elided))
    beside_metadata([row.tobytes() for row in X]).to_parquet(path := tmp_path / "a.parquet")
    assert "--vectors 'embedding'" in refusal(path)
    assert_rows(loaded(path, vectors="embedding"), X)
    for cells in ([{"type": 1, "values": row} for row in X.tolist()], X[:, None].tolist()):
        beside_metadata(cells).to_parquet(path)
        assert_rows(loaded(path), X)
        assert_rows(loaded(path, vectors="embedding"), X)


def test_vectors_ids_and_attributes(tmp_path, loaded, refusal):
    frame = LISTS.assign(other=X[:, :2].tolist(), tags=[[*range(n % 3 + 1)] for n in range(60)])
    frame.to_parquet(path := tmp_path / "a.parquet")
    assert "'emb', 'other'; choose with --vectors" in refusal(path)
    data = loaded(path, vectors="emb", id="text")
    np.testing.assert_array_equal(data.train, X[data.train_rows])
    assert data.test_ids.tolist() == [WORDS[row] for row in data.test_rows]
    assert data.train_attributes["id"].tolist() == (7 * data.train_rows).tolist()
    assert "20 times" in refusal(path, vectors="emb", id="label")
    assert "not 'text'" in refusal(path, vectors="text")
    assert (
        loaded(FLAT, vectors="[a-c]").train.shape[1]
        == loaded(FLAT, vectors="a,c,5").train.shape[1]
        == 3
    )


def test_a_column_that_decides_every_distance_is_asked_about(loaded, refusal, assert_rows):
    lengths = np.random.default_rng(1).integers(10**5, size=60) // 1000 * 1000
    frame = FLAT.drop(columns="label")
    frame.insert(3, "length", lengths)
    assert "'length' would decide nearly every distance" in refusal(frame)
    assert_rows(loaded(frame, ignore="length"), X)
    assert_rows(loaded(frame, keep="length"), frame)
    assert loaded(frame, standardize=True).train.shape[1] == 9
    assert_rows(loaded(pd.DataFrame(X).add_prefix("emb_").assign(length=lengths)), X)


def test_a_label_before_pixels_is_asked_about(tmp_path, loaded, refusal):
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(60, 50)) * (random.random((60, 50)) < 0.08)
    np.savetxt(path := tmp_path / "a.csv", np.c_[np.arange(60) % 10, pixels], "%d", ",")
    assert "--label '1'" in refusal(path)
    assert len(loaded(path, label="1").classes) == 10


def test_stray_quotes_never_swallow_rows(tmp_path, refusal):
    (tmp_path / "a.csv").write_text(
        lines([*WORDS[:5], '"a', *WORDS[6:40], '"b', *WORDS[41:]])
        .replace(" \n", "\n")
        .replace(" ", ",")
    )
    assert "stray quote" in refusal(tmp_path / "a.csv")


def test_spellings_of_labels(tmp_path, loaded, refusal):
    def saved(*labels):
        FLAT.assign(label=labels).to_csv(tmp_path / "a.csv", index=False)
        return tmp_path / "a.csv"

    colours = ["grün", "weiß", "rot"] * 20
    assert len(loaded(saved(unicodedata.normalize("NFD", "grün"), *colours[1:])).classes) == 3
    assert "'Grün' differs from 'grün' only in case" in refusal(saved("Grün", *colours[1:]))
    for slip in ("rot.", "\uff52ot"):
        assert f"{slip!r} differs from 'rot'" in refusal(saved(slip, *colours[1:]))
    assert loaded(saved(*["EU", "NA", "AS"] * 20)).classes == ("AS", "EU", "NA")
    assert "the label is missing" in refusal(saved(*["1", "NA", "2"] * 20))


def test_an_hdf5_file_that_this_process_has_open(tmp_path, loaded, assert_rows):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["train"] = X
        assert_rows(loaded(tmp_path / "a.h5"), X)


def test_packed_bits_are_known_by_their_distances(tmp_path, loaded):
    bits = np.random.default_rng(0).integers(256, size=(30, 32), dtype=np.uint8)
    distances = np.unpackbits(bits[:5] ^ bits[20:25], axis=1).sum(axis=1, keepdims=True)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(
            dataset=bits[:20], query=bits[20:25], indices=np.arange(5)[:, None], dists=distances
        )
    data = loaded(tmp_path / "a.h5")
    assert (data.metric, data.train.tolist()) == ("hamming", bits[:20].tolist())


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
def test_shards_of_hugging_face(suffix, tmp_path, loaded):
    frame = LISTS.sort_values("label", kind="stable")  # the first shard has just one class
    (folder := tmp_path / "set/data").mkdir(parents=True)
    (folder.parent / "README.md").write_text("About")
    parts = {f"train-{n}-of-12": frame[4 * n : 4 * n + 4] for n in range(12)}
    for name, part in (parts | {"test-0-of-1": frame[48:], "validation-0-of-1": frame[:3]}).items():
        save = {"parquet": part.to_parquet, "csv": part.to_csv}.get(suffix)
        path = folder / f"{name}.{suffix}"
        save(path, index=False) if save else part.to_json(path, orient="records", lines=True)
    for source in (folder.parent, f"{folder}/*.{suffix}"):
        data = loaded(source)
        np.testing.assert_array_equal(np.r_[data.train, data.test], X[frame.index])
        np.testing.assert_array_equal(np.r_[data.train_labels, data.test_labels], frame.label)
        assert data.train_ids.tolist() == frame.id[:48].tolist()
        assert f"Files left out: 'validation-0-of-1.{suffix}'" in data.notes


def test_the_truth_of_vectordbbench_names_ids(tmp_path, loaded):
    frame = LISTS[["id", "emb"]]
    for name, part in {
        "train": frame[:50],
        "shuffle_train": frame[49::-1],
        "test": frame[50:],
    }.items():
        part.to_parquet(tmp_path / f"{name}.parquet", index=False)
    truth = np.linalg.norm(X[50:, None] - X[:50], axis=2).argsort()[:, :5]
    pq.write_table(
        pa.table({"id": range(10), "neighbors_id": (7 * truth).tolist()}),
        tmp_path / "neighbors.parquet",
    )
    files = {"query_file": tmp_path / "test.parquet", "truth_file": tmp_path / "neighbors.parquet"}
    for data in (loaded(tmp_path), loaded(tmp_path / "train.parquet", **files)):
        assert len(data.train) == 50
        np.testing.assert_array_equal(data.truth, truth)


def test_a_models_name_does_not_make_queries_training_rows(tmp_path, loaded):
    np.save(tmp_path / "bert-base-docs.npy", X[:50])
    np.save(tmp_path / "bert-base-queries.npy", X[50:])
    np.testing.assert_array_equal(loaded(tmp_path).test, X[50:])


def test_a_fault_in_a_shard_names_the_shard(tmp_path, refusal):
    np.save(tmp_path / "part-2.npy", X)
    np.save(tmp_path / "part-10.npy", np.where(np.arange(60)[:, None] == 4, np.nan, X))
    assert "part-10.npy, row 4 " in refusal(tmp_path)
    np.save(tmp_path / "part-3.npy", X[:, :5])
    assert "dimensions differ" in refusal(tmp_path)
    assert "no file" in refusal(tmp_path / "*.parquet")


def test_a_plugin_adds_a_reader(tmp_path, assert_rows):
    (plugin := tmp_path / "raw.py").write_text(
        "import annbench, numpy\n"
        "@annbench.hookimpl\n"
        "def annbench_readers():\n"
        "    return [annbench.Reader(['.raw'], lambda p: numpy.fromfile(p, 'f4').reshape(-1, 8))]"
    )
    X.tofile(tmp_path / "a.RAW")
    assert_rows(annbench.load(tmp_path / "a.RAW", plugins=plugin), X)


def test_rows_dropped_from_shards_keep_their_numbers(tmp_path, loaded):
    rows = [f"{row}.5,{row % 7}.5" for row in range(40)]
    rows[19] = rows[23] = "1.5"
    for number in (0, 1):
        (tmp_path / f"{number}.csv").write_text("\n".join(["a,b", *rows[20 * number :][:20]]))
    data = loaded(tmp_path, drop_invalid=True, queries=0)
    assert data.train_rows.tolist() == (data.train[:, 0] - 0.5).tolist()
    assert len(data.train) == 38


def test_frames_of_queries_need_the_same_columns():
    frame = FLAT.drop(columns="label")
    with pytest.raises(annbench.InputError, match="columns differ"):
        annbench.load(frame, queries=frame[frame.columns[::-1]])


def test_labels_with_underscores_stay_text():
    data = annbench.load(X, labels=["1_11", "11_1"] * 30)
    assert set(data.label_values(data.train_labels)) == {"1_11", "11_1"}
