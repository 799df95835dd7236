from pathlib import Path

import numpy as np
import pytest

from annbench import api
from annbench.data_options import DataOptions
from annbench.running import job_run
from annbench.running.options import Conditions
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

    def run(algos, out, *, dataset=arrays, params=None, plugins=(), again=False, **options):
        sampling = Sampling() if options.pop("steady", False) else Sampling(1e-9, 1e-9, 1e-9)
        data = DataOptions(
            **{n: options.pop(n) for n in ("folds", "metric", "queries") if n in options}
        )
        request = api.Request(
            dataset=dataset,
            data=data,
            algos=algos,
            params=params or {},
            plugins=plugins or [plugin_file],
            conditions=Conditions(**options),
            out=out,
            again=again,
            command="a test",
        )
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(api, "write_reports", lambda results: None)
            patch.setattr(job_run, "Sampling", lambda: sampling)
            return api.benchmark(request, Progress(shown=False))

    return run
