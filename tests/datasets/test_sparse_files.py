import h5py
import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

ROWS = scipy.sparse.csr_matrix(np.eye(30, 60) + 2 * np.eye(30, 60, 30), dtype=np.float32)


def write_spmat(path):
    parts = np.int64([*ROWS.shape, ROWS.nnz]), np.int64(ROWS.indptr), ROWS.indices, ROWS.data
    path.write_bytes(b"".join(part.tobytes() for part in parts))


WRITERS = {
    "a.npz": lambda path: scipy.sparse.save_npz(path, ROWS.tocoo()),
    "a.spmat": write_spmat,
    "a.svm": lambda path: dump_svmlight_file(ROWS, np.arange(30) % 2, str(path)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_rows_stay_sparse(name, tmp_path, loaded):
    WRITERS[name](tmp_path / name)
    data = loaded(tmp_path / name)
    found = scipy.sparse.vstack([data.train, data.test]).toarray()
    assert sorted(found.tolist()) == sorted(ROWS.toarray().tolist())


def test_the_sets_of_ann_benchmarks(tmp_path, loaded):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file.attrs.update(type="sparse", distance="jaccard")
        file.update(train=[0, 2, 1, 3], size_train=[2, 0, 2], test=[3], size_test=[1])
    data = loaded(tmp_path / "a.hdf5")
    assert data.metric == "jaccard"
    assert data.train.toarray().tolist() == [[1, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 1]]
