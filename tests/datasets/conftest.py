import numpy as np
import pytest

from annbench.datasets import load_lazily
from annbench.errors import InputError
from annbench.options import DataOptions
from annbench_plugins.named_sets import annbench_datasets


@pytest.fixture(scope="session")
def loaded():
    """Load a source, with options as keywords; the first fold."""
    return lambda source, **options: load_lazily(
        source, DataOptions(**options), annbench_datasets(), True
    )[0].read()


@pytest.fixture(scope="session")
def refusal(loaded):
    """The one-line message with which a source is refused."""

    def message(source, **options):
        with pytest.raises(InputError) as caught:
            loaded(source, **options)
        assert str(caught.value).isprintable()
        return str(caught.value)

    return message


@pytest.fixture(scope="session")
def assert_rows():
    """Check that a data set's training rows and queries together are these rows."""

    def check(dataset, expected, labels=None):
        found = np.concatenate([dataset.train, dataset.test])
        expected = np.asarray(expected, np.float32).reshape(len(expected), -1)
        order, expected_order = np.lexsort(found.T), np.lexsort(expected.T)
        np.testing.assert_array_equal(found[order], expected[expected_order])
        for vectors in (dataset.train, dataset.test):
            assert vectors.dtype in (np.float32, np.float16, np.uint8, np.int8)
            assert vectors.flags.c_contiguous and vectors.flags.aligned
            assert not vectors.flags.writeable
        if labels is not None:
            numbers = np.concatenate([dataset.train_labels, dataset.test_labels])[order]
            texts = [str(labels[row]) for row in expected_order]
            assert [dataset.classes[number] for number in numbers] == texts

    return check


@pytest.fixture
def points():
    return np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
