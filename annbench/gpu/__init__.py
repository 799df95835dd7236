"""Exact search on a GPU, for `gpu-exact` and for the truth of large sets.

The modules of this package import PyTorch, which takes seconds. This one does so only when asked.
"""

import warnings
from importlib.util import find_spec

from annbench._util.arrays import Ids, Readable, Vectors

METRICS = ("euclidean", "cosine", "ip")


def has_gpu() -> bool:
    """Whether PyTorch is installed and finds a card."""
    if find_spec("torch") is None:
        return False
    import torch

    return bool(torch.cuda.is_available())


def search_once(vectors: Readable, queries: Vectors, metric: str, k: int) -> Ids | None:
    """The exact neighbours, or None if no card can be used. The card's memory is given back."""
    try:
        if not has_gpu():
            return None
        import torch

        from annbench.gpu.search import GpuSearch

        try:
            return GpuSearch(vectors, metric).nearest(queries, k)
        finally:
            torch.cuda.empty_cache()
    # Other programs may have filled the card, and PyTorch may be installed for another driver.
    except (ImportError, OSError, RuntimeError) as error:
        warnings.warn(f"the GPU could not be used: {error}", RuntimeWarning, stacklevel=2)
        return None
