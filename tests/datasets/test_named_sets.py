import gzip
import hashlib
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_classification

import annbench
from annbench.datasets import load_lazily
from annbench.options import DataOptions
from annbench_data import MNIST_FOLDER, catalogue


def test_mnist_is_the_published_data(loaded):
    data = loaded("mnist")
    assert (data.train.shape, data.test.shape) == ((60_000, 784), (10_000, 784))
    for header, values, md5 in [
        ([2051, 60_000, 28, 28], data.train, "6bbc9ace898e44ae57da46a324031adb"),
        ([2049, 60_000], data.train_labels, "a25bea736e30d166cdddb491f175f624"),
        ([2051, 10_000, 28, 28], data.test, "2646ac647ad5339dbf082846283269ea"),
        ([2049, 10_000], data.test_labels, "27ae3e4e09519cfbb04c329615203637"),
    ]:
        file = np.array(header, ">u4").tobytes() + values.astype("u1").tobytes()
        assert hashlib.md5(file).hexdigest() == md5
    assert "LeCun" in (MNIST_FOLDER / "README.md").read_text()


def test_scikit_learns_sets(loaded, assert_rows):
    assert_rows(loaded("digits"), *load_digits(return_X_y=True))
    data = loaded("make_classification:n_samples=50, weights=[0.3,0.7],shuffle=false", seed=3)
    assert_rows(data, *make_classification(50, weights=[0.3, 0.7], shuffle=False, random_state=3))
    data = loaded("make_classification:random_state=42", seed=3)
    assert_rows(data, *make_classification(random_state=42))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mnsit", "did you mean 'mnist'"),
        ("make_clasification:n_samples=5", "did you mean 'make_classification'"),
        ("make_classification:n_sample=5", "did you mean 'n_samples'"),
        ("make_classification:n_samples=many", "n_samples"),
        ("make_classification:n_features=1", "make_classification: "),
        ("make_classification:n_samples=10000000000,n_features=1000", "memory"),
        ("make_classification:750", "NAME=VALUE"),
        ("digits:rows=5", "'rows'"),
        ("http://localhost/a.hdf5", "download the file"),
    ],
)
def test_mistakes_in_a_name(name, cause, refusal):
    assert cause in refusal(name)


def test_a_plugins_set_takes_arguments_and_the_seed():
    def ring(seed, rows=10):
        return {"train": np.full((rows, 2), seed), "test": [[1, 1]], "metric": "cosine"}

    [data] = load_lazily("ring:rows=3", DataOptions(seed=7), [annbench.NamedSet("ring", ring)])
    assert (data.name, data.metric, data.read().train.tolist()) == (
        "ring:rows=3",
        "cosine",
        [[7, 7]] * 3,
    )


def test_fashion_mnist_is_found_where_debian_puts_it(tmp_path, monkeypatch, loaded):
    for name in catalogue.FASHION_SHA256:
        shape = [2051, 2, 1, 1] if "images" in name else [2049, 2]
        (tmp_path / name).write_bytes(gzip.compress(np.array(shape, ">u4").tobytes() + b"\5\6"))
    monkeypatch.setattr(catalogue, "FASHION_DEBIAN_FOLDER", str(tmp_path))
    monkeypatch.setattr(catalogue, "FASHION_URL", "unused://")
    assert loaded("fashion-mnist").train.tolist() == [[5], [6]]


def test_imports_are_light(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(9))
    script = """
import sys
from pathlib import Path
from annbench_plugins.named_sets import annbench_datasets
assert list(annbench_datasets()) and "numpy" not in sys.modules
from annbench.datasets import load_lazily
load_lazily(sys.argv[1])
assert not {"sklearn", "pandas", "pyarrow", "h5py", "pooch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.npy"], check=True)
