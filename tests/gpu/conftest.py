"""These tests run on a GPU if there is one. If not, on the CPU, with Triton's interpreter."""

import pytest

from annbench import gpu


@pytest.fixture
def device():
    return "cuda" if gpu.has_gpu() else "cpu"


@pytest.fixture
def triton(device, monkeypatch):
    """Searches use the Triton kernels."""
    if device == "cpu":
        monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setattr("annbench.gpu.search._has_tensor_cores", lambda _: True)


@pytest.fixture(params=["float16", "float32"])
def products(request, monkeypatch):
    """Searches use each kind of product in turn."""
    if request.param == "float16":
        request.getfixturevalue("triton")
    else:
        monkeypatch.setattr("annbench.gpu.search._has_tensor_cores", lambda _: False)
    return request.param
