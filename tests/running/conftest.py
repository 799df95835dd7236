from pathlib import Path

import numpy as np
import pytest

from annbench.api import commands
from annbench.api import run as api
from annbench.options import RunOptions
from annbench.running import job
from annbench.running.progress import Progress
from annbench.running.timing import Sampling


@pytest.fixture(scope="session")
def plugin_file():
    return Path(__file__).with_name("misbehaving.py")


@pytest.fixture(scope="session")
def arrays():
    """More rows than a warm-up has, so that a plugin can tell the two apart."""
    random = np.random.default_rng(0)
    vectors = random.normal(size=(1300, 4)).astype(np.float32)
    labels = random.integers(3, size=1300)
    return {
        "train": vectors[:1200],
        "test": vectors[1200:],
        "train_labels": labels[:1200],
        "test_labels": labels[1200:],
    }


@pytest.fixture(scope="session")
def benchmark(plugin_file, arrays):
    """A whole run but for its charts, with few passes unless it is `steady`.

    It returns the results and whether all went well.
    """

    def run(algos, out, *, steady=False, **options):
        sampling = Sampling() if steady else Sampling(1e-9, 1e-9, 1e-9)
        given = {"dataset": arrays, "plugins": [plugin_file], "algos": algos, "out": out} | options
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(commands, "write_reports", lambda results: None)
            patch.setattr(job, "Sampling", lambda: sampling)
            return api.benchmark(
                RunOptions.for_each_scenario(given), "a test", Progress(shown=False)
            )

    return run
