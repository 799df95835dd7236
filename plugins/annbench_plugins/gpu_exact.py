"""Exact search on a GPU, through PyTorch."""

from collections.abc import Mapping
from typing import ClassVar

from annbench import Algorithm, Ids, InputError, Problem, TrainingSet, Vectors, gpu, hookimpl
from annbench.plugin.protocol import NARROW


class GpuExact(Algorithm):
    """Exact search on a GPU, in blocks, so the data may be larger than the card's memory."""

    name = "gpu-exact"
    exact = True
    metrics = gpu.METRICS
    vector_types = ("float32", *NARROW)
    requires = ("torch",)
    device: ClassVar[str] = "cuda"

    def __init__(self, train: TrainingSet, megabytes: float | None = None) -> None:
        """`megabytes` is how much of the card's memory to use; by default, most of what is free."""
        from annbench.gpu.search import GpuSearch

        if megabytes is not None and megabytes <= 0:
            raise InputError("megabytes must be above 0")
        memory = None if megabytes is None else round(megabytes * 1e6)
        self._search = GpuSearch(train.vectors, train.metric, self.device, memory)

    def search(self, queries: Vectors, k: int) -> Ids:
        return self._search.nearest(queries, k)

    def describe(self) -> Mapping[str, object]:
        return self._search.describe()

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        if cls.device == "cuda" and not gpu.has_gpu():
            return "PyTorch finds no GPU"
        return None


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [GpuExact]
