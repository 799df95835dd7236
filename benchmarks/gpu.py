"""Time `gpu-exact` against its rivals, in turns, and print the rates as a Markdown table.

    pip install ".[gpu]" flashlib
    python benchmarks/gpu.py mnist sets/sift.hdf5 gaussian-128

Each side keeps the rows on the card, takes one batch of queries from host memory, and returns ids
to host memory. The rivals rank by Euclidean distance, so under cosine they get rows of length 1.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from timeit import timeit

import flashlib
import numpy as np
import torch
from racing import scorer, show

import annbench
from annbench_plugins.gpu_exact import GpuExact

Search = Callable[[annbench.Vectors, int], annbench.Ids]

GAUSSIAN_ROWS = 1_000_000
QUERIES = 10_000
KS = (10, 100)
TURNS = 5
MATRIX_VALUES = 2**31
"""The plain search's matrix of distances takes 8 GB at a time."""


def load(source: str) -> annbench.Dataset:
    if source.startswith("gaussian-"):
        shape = GAUSSIAN_ROWS + QUERIES, int(source.removeprefix("gaussian-"))
        points = np.random.default_rng(0).standard_normal(shape, np.float32)
        return annbench.load(points, queries=QUERIES)
    return annbench.load(source, queries=QUERIES)


def on_card(vectors: annbench.Vectors, metric: str, dtype: torch.dtype) -> torch.Tensor:
    sent = torch.tensor(vectors, device="cuda").float()
    if metric == "cosine":
        sent = torch.nn.functional.normalize(sent, dim=1)
    return sent.to(dtype)


def plain_pytorch(data: annbench.Dataset) -> Search:
    rows = on_card(data.train, data.metric, torch.float32)
    squares = rows.square().sum(dim=1)

    def search(queries: annbench.Vectors, k: int) -> annbench.Ids:
        parts = on_card(queries, data.metric, torch.float32).split(MATRIX_VALUES // len(rows))
        found = [
            torch.addmm(squares, part, rows.T, alpha=-2).topk(k, largest=False).indices
            for part in parts
        ]
        return torch.cat(found).cpu().numpy()

    return search


def flash(data: annbench.Dataset, dtype: torch.dtype) -> Search:
    rows = on_card(data.train, data.metric, dtype)

    def search(queries: annbench.Vectors, k: int) -> annbench.Ids:
        sent = on_card(queries, data.metric, dtype)
        return flashlib.flash_knn(sent, rows, k, return_distances=False).cpu().numpy()

    return search


def compare(source: str) -> None:
    data = load(source)
    if data.metric not in ("euclidean", "cosine"):
        raise SystemExit(f"flashlib does not search under {data.metric}")
    searches = [
        GpuExact(annbench.TrainingSet(data.train, metric=data.metric)).search,
        plain_pytorch(data),
        flash(data, torch.float32),
        flash(data, torch.bfloat16),
    ]
    for k in KS:
        recall_of = scorer(data, k)
        calls = [partial(search, data.test, k) for search in searches]
        recalls = [recall_of(call()) for call in calls]  # which also compiles them
        turns = [[timeit(call, number=1) for call in calls] for _ in range(TURNS)]
        rates = len(data.test) / np.median(turns, axis=0)
        cells = [
            f"{rate:,.0f} at {recall:.5f}" for rate, recall in zip(rates, recalls, strict=True)
        ]
        ratios = [f"{rates[0] / rate:.1f}" for rate in rates[1:]]
        show(
            Path(source).stem, "{:,} x {}".format(*data.train.shape), k, *cells, " / ".join(ratios)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="+", help="names, files, or gaussian-DIMENSIONS")
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}. Queries/s at recall.\n")
    rivals = "PyTorch", "flashlib, float32", "flashlib, bfloat16"
    show("Set", "Size", "k", "`gpu-exact`", *rivals, "Ratios")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for source in arguments.sets:
        compare(source)


if __name__ == "__main__":
    main()
