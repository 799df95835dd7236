"""The built-in named data sets. Nothing heavy is imported until one is loaded."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import annbench
from annbench.downloads import download
from annbench.errors import unknown
from annbench_data import MNIST_FOLDER, catalogue


def bundled(name: str, task: str) -> Any:
    from sklearn import datasets

    vectors, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    return {"train": vectors, "train_labels": labels, "task": task}


def generated(name: str, task: str, /, seed: int, **arguments: Any) -> Any:
    from inspect import signature

    from sklearn import datasets

    from annbench.datasets.rows import require_memory

    parameters = signature(make := getattr(datasets, name)).parameters
    known = parameters.keys() - {"return_X_y", "coef", "n_targets"}
    for strange in arguments.keys() - known:
        raise unknown(f"{name} argument", strange, known)
    shape = [arguments.get(each, parameters[each].default) for each in ("n_samples", "n_features")]
    if all(isinstance(length, int) for length in shape):
        require_memory(name, tuple(shape), 8)
    try:
        vectors, labels = make(**{"random_state": seed} | arguments)
    except (ValueError, TypeError) as error:
        raise annbench.InputError(f"{name}: {error}") from error
    return {"train": vectors, "train_labels": labels, "task": task}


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
    for name, task, description in (
        ("digits", "classification", "1,797 x 64 handwritten digits, for a quick try"),
        ("wine", "classification", "178 x 13 measurements of three wines"),
        ("breast_cancer", "classification", "569 x 30 measurements of tumours"),
        ("diabetes", "regression", "442 x 10 patients, with a numeric target"),
    ):
        yield annbench.NamedSet(name, partial(bundled, name, task), description)
    for task in ("classification", "regression"):
        name = f"make_{task}"
        description = f"generated; takes scikit-learn's arguments, as in {name}:n_samples=750"
        yield annbench.NamedSet(name, partial(generated, name, task), description)
    yield annbench.NamedSet("fashion-mnist", fashion_mnist, "60,000 x 784 clothes; a download")
    for collection, url, sets in catalogue.HDF5_COLLECTIONS:
        for name, rows in sets.items():
            fetch = partial(download, f"{url}{name}.hdf5", collection.lower())
            description = f"{rows:,} rows; " * bool(rows) + f"a download from {collection}"
            yield annbench.NamedSet(name, fetch, description, drop_invalid=True, downloaded=True)
