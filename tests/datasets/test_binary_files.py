import gzip
import struct
import zipfile

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from annbench.errors import InputError


def write_vecs(path, rows):
    path.write_bytes(b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in rows))


def write_bin(path, rows, shape=None):
    path.write_bytes(struct.pack("<II", *(shape or rows.shape)) + rows.tobytes())


def write_idx(path, rows, shape=None):
    code = {"u1": 8, "i2": 11, "f4": 13}[rows.dtype.str[1:]]
    header = struct.pack(f">HBB{rows.ndim}I", 0, code, rows.ndim, *(shape or rows.shape))
    data = header + rows.astype(rows.dtype.newbyteorder(">")).tobytes()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)


def write_hdf5(path, attributes=(), compression=None, **named):
    with h5py.File(path, "w") as file:
        file.attrs.update(attributes)
        for name, array in named.items():
            file.create_dataset(name, data=array, compression=compression)


WRITERS = {
    "a.npy": ("f4", np.save),
    "big-endian.npy": (">f8", np.save),
    "fortran.npy": ("f4", lambda path, rows: np.save(path, np.asfortranarray(rows))),
    "a.npz": ("f4", np.savez),
    "packed.npz": ("i2", np.savez_compressed),
    "fortran.npz": ("f4", lambda path, rows: np.savez_compressed(path, np.asfortranarray(rows))),
    "a.fvecs": ("f4", write_vecs),
    "a.bvecs": ("u1", write_vecs),
    "a.ivecs": ("i4", write_vecs),
    "A.FBIN": ("f4", write_bin),
    "a.u8bin": ("u1", write_bin),
    "a.i8bin": ("i1", write_bin),
    "a.f16bin": ("f2", write_bin),
    "a-idx2-float": ("f4", write_idx),
    "a-idx2-short.gz": ("i2", write_idx),
    "a.h5": ("f4", lambda path, rows: write_hdf5(path, **{"group/any": rows})),
    "packed.hdf5": ("f8", lambda path, rows: write_hdf5(path, compression="gzip", train=rows)),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(derandomize=True, max_examples=8, deadline=None, database=None)
@given(values=arrays(np.int8, st.tuples(st.integers(2, 9), st.integers(1, 5))))
def test_every_format_gives_back_its_rows(name, values, tmp_path_factory, loaded, assert_rows):
    dtype, write = WRITERS[name]
    path = tmp_path_factory.mktemp("format") / name
    write(path, values.astype(dtype))
    assert_rows(loaded(path), values.astype(dtype))


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_is_refused_by_name(name, tmp_path, refusal):
    dtype, write = WRITERS[name]
    path = tmp_path / name
    write(path, np.arange(120).reshape(12, 10).astype(dtype))
    whole = path.read_bytes()
    for length in (0, 3, 9, len(whole) // 2 + 1, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert name in refusal(path)


def test_huge_headers_are_refused_before_allocating(tmp_path, points, refusal):
    huge = (2**31, 2**19)
    write_bin(tmp_path / "a.fbin", points, huge)
    write_idx(tmp_path / "a-idx2.gz", points, huge)
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": huge}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
    for name, chunks in (("a.h5", None), ("chunked.h5", (64, 64))):
        with h5py.File(tmp_path / name, "w") as file:
            file.create_dataset("train", huge, "f4", chunks=chunks)
    for path in tmp_path.iterdir():
        assert "promises 2,147,483,648 x 524,288" in refusal(path)


@pytest.mark.parametrize(
    ("stated", "metric"),
    [
        ("angular", "cosine"),
        (np.bytes_("normalized"), "cosine"),
        ("cosine", "cosine"),
        ("ip", "ip"),
        (None, "euclidean"),
    ],
)
def test_ann_benchmarks_and_vibe_layout(stated, metric, tmp_path, points, loaded):
    truth = np.arange(20).reshape(10, 2)
    write_hdf5(
        tmp_path / "set.hdf5",
        {"distance": stated} if stated else {},
        train=points[:30],
        test=points[30:],
        neighbors=truth,
        learn=points,
        train_labels=np.array([b"cat", b"dog"] * 15, h5py.string_dtype()),
        test_labels=np.array([b"dog"] * 10),
    )
    data = loaded(tmp_path / "set.hdf5")
    assert (data.name, data.metric, data.classes) == ("set", metric, ("cat", "dog"))
    np.testing.assert_array_equal(data.train, points[:30])
    np.testing.assert_array_equal(data.test, points[30:])
    np.testing.assert_array_equal(data.truth, truth)
    assert data.test_labels.tolist() == [1] * 10
    assert "left out 'learn'" in data.notes[1]


def test_flann_layout(tmp_path, points, loaded):
    write_hdf5(tmp_path / "a.h5", dataset=points, query=points[:2], match=[[0], [1]])
    data = loaded(tmp_path / "a.h5")
    assert (len(data.train), len(data.test), data.truth.tolist()) == (40, 2, [[0], [1]])


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"distance": "chebyshev"}, "chebyshev"),
        ({"distance": "hamming"}, "bits"),
        ({"point_type": "binary"}, "bits"),
    ],
)
def test_unsupported_hdf5(attributes, cause, tmp_path, points, refusal):
    write_hdf5(tmp_path / "a.h5", attributes, train=points, test=points)
    assert cause in refusal(tmp_path / "a.h5")


def test_keras_archive_and_idx_folder_are_flattened(tmp_path, loaded):
    images = np.arange(10 * 6, dtype="u1").reshape(10, 2, 3)
    labels = np.arange(10, dtype="u1") % 2
    parts = {"train": slice(7), "test": slice(7, 10)}
    named = {f"x_{part}": images[rows] for part, rows in parts.items()}
    np.savez(tmp_path / "a.npz", **named, y_train=labels[:7, None], y_test=np.eye(2)[labels[7:]])
    for prefix, rows in zip(("train", "t10k"), parts.values(), strict=True):
        write_idx(tmp_path / f"{prefix}-images-idx3-ubyte.gz", images[rows])
        write_idx(tmp_path / f"{prefix}-labels.idx1-ubyte", labels[rows])
    for data in (loaded(tmp_path / "a.npz"), loaded(tmp_path)):
        np.testing.assert_array_equal(data.train, images[:7].reshape(7, 6))
        assert data.test_labels.tolist() == [1, 0, 1]


def test_nothing_is_unpickled(tmp_path, points, loaded, refusal, assert_rows):
    marker = tmp_path / "ran"

    class Touch:
        def __reduce__(self):
            return marker.touch, ()

    objects = np.array([Touch()] * 40)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "labels.npz", x=points, y=objects)
    np.savez(tmp_path / "extra.npz", x=points, extra=objects)
    (tmp_path / "a.pkl").write_bytes(b"\x80")
    for name in ("a.npy", "labels.npz", "a.pkl"):
        assert "pickle" in refusal(tmp_path / name)
    assert_rows(loaded(tmp_path / "extra.npz"), points)
    assert not marker.exists()


def test_other_faults_are_named(tmp_path, points, refusal):
    write_vecs(tmp_path / "ragged.fvecs", [points[0], points[1], points[2, :2], *points])
    write_bin(tmp_path / "floats.u8bin", points)
    np.save(tmp_path / "list.npy", points[0])
    np.save(tmp_path / "complex.npy", points + 1j)
    np.savez(tmp_path / "two.npz", points, points)
    (tmp_path / "a.docx").write_text("x")
    causes = {
        "ragged.fvecs": "row 2 (counted from 0): 2 dimensions",
        "floats.u8bin": "the suffix must match",
        "list.npy": "two axes",
        "complex.npy": "not real numbers",
        "two.npz": "'arr_0', 'arr_1'",
        "a.docx": "the formats are",
        "absent.npy": "no such file",
        "empty": "no file of a known format",
    }
    (tmp_path / "empty").mkdir()
    for name, cause in causes.items():
        assert cause in refusal(tmp_path / name)


@pytest.mark.parametrize("truth_name", ["truth.ivecs", "truth.bin", "truth.ibin", "truth.csv"])
def test_queries_labels_and_truth_from_separate_files(truth_name, tmp_path, points, loaded):
    truth = np.arange(20, dtype="i4").reshape(10, 2)
    write_vecs(tmp_path / "truth.ivecs", truth)
    write_bin(tmp_path / "truth.ibin", truth)
    write_bin(tmp_path / "truth.bin", np.r_[truth, truth], truth.shape)  # ids, then distances
    np.savetxt(tmp_path / "truth.csv", truth, "%d", ",")
    write_bin(tmp_path / "base.fbin", points[:30])
    write_vecs(tmp_path / "query.fvecs", points[30:])
    (tmp_path / "labels.txt").write_text("kind\n" + "ankle boot\ntop hat\n" * 15)
    np.save(tmp_path / "labels.npy", ["top hat"] * 10)
    data = loaded(
        tmp_path / "base.fbin",
        query_file=tmp_path / "query.fvecs",
        label_file=tmp_path / "labels.txt",
        query_label_file=tmp_path / "labels.npy",
        truth_file=tmp_path / truth_name,
        queries=4,
    )
    np.testing.assert_array_equal(data.test, points[30:34])
    np.testing.assert_array_equal(data.truth, truth[:4])
    assert data.classes == ("ankle boot", "top hat")
    assert (data.train_labels.tolist(), data.test_labels.tolist()) == ([0, 1] * 15, [1] * 4)


def test_separate_files_must_fit(tmp_path, points, loaded, refusal):
    np.save(tmp_path / "narrow.npy", points[:, :2])
    np.save(tmp_path / "labels.npy", np.arange(39))
    assert "dimensions differ" in refusal(points, query_file=tmp_path / "narrow.npy")
    assert "39 labels" in refusal(points, label_file=tmp_path / "labels.npy")
    assert "--query-file" in refusal(points, truth_file=tmp_path / "labels.npy")
    assert "--label-file" in refusal(tmp_path / "narrow.npy", label="1")
    with pytest.raises(InputError, match="k = 33 is more than its 32 training rows"):
        loaded(points).require_rows(33)
