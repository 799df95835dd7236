"""The built-in named data sets. Nothing heavy is imported until one is loaded."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import annbench
from annbench.downloads import download
from annbench.errors import unknown
from annbench_data import MNIST_FOLDER, catalogue


def digits() -> Any:
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


def make_classification(seed: int, **arguments: Any) -> Any:
    from inspect import signature

    from sklearn import datasets

    from annbench.datasets.rows import require_memory

    parameters = signature(datasets.make_classification).parameters
    known = parameters.keys() - {"return_X_y"}
    for name in arguments.keys() - known:
        raise unknown("make_classification argument", name, known)
    shape = [arguments.get(name, parameters[name].default) for name in ("n_samples", "n_features")]
    if all(isinstance(length, int) for length in shape):
        require_memory("make_classification", tuple(shape), 8)
    try:
        return datasets.make_classification(**{"random_state": seed} | arguments)
    except (ValueError, TypeError) as error:
        raise annbench.InputError(f"make_classification: {error}") from error


def fashion_mnist() -> Path:
    installed = Path(catalogue.FASHION_DEBIAN_FOLDER)
    if all((installed / name).is_file() for name in catalogue.FASHION_SHA256):
        return installed
    files = [
        download(catalogue.FASHION_URL + name, "fashion-mnist", sha256)
        for name, sha256 in catalogue.FASHION_SHA256.items()
    ]
    return files[0].parent


@annbench.hookimpl
def annbench_datasets() -> Iterator[annbench.NamedSet]:
    yield annbench.NamedSet("mnist", lambda: MNIST_FOLDER, "60,000 x 784 handwritten digits")
    yield annbench.NamedSet("digits", digits, "1,797 x 64 handwritten digits, for a quick try")
    yield annbench.NamedSet(
        "make_classification",
        make_classification,
        "generated; takes scikit-learn's arguments, as in make_classification:n_samples=750",
    )
    yield annbench.NamedSet("fashion-mnist", fashion_mnist, "60,000 x 784 clothes; a download")
    for collection, url, sets in catalogue.HDF5_COLLECTIONS:
        for name, rows in sets.items():
            fetch = partial(download, f"{url}{name}.hdf5", collection.lower())
            description = f"{rows:,} rows; a download from {collection}"
            yield annbench.NamedSet(name, fetch, description, drop_invalid=True)
