"""Exact search on a GPU, through PyTorch."""

from typing import ClassVar

from annbench import Algorithm, Ids, Problem, TrainingSet, Vectors, hookimpl


class GpuExact(Algorithm):
    """Exact search on a GPU, in blocks, so the data may be larger than the card's memory."""

    name = "gpu-exact"
    exact = True
    metrics = ("euclidean", "cosine", "ip")
    requires = ("torch",)
    device: ClassVar[str] = "cuda"

    def __init__(self, train: TrainingSet, megabytes: float | None = None) -> None:
        """`megabytes` is how much of the card's memory to use; by default, most of what is free."""
        from annbench_plugins.torch_search import BlockedSearch

        room = None if megabytes is None else round(megabytes * 1e6)
        self._search = BlockedSearch(train, self.device, room)

    def search(self, queries: Vectors, k: int) -> Ids:
        return self._search.nearest(queries, k)

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        import torch

        if cls.device == "cuda" and not torch.cuda.is_available():
            return "PyTorch finds no GPU"
        return None


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [GpuExact]
