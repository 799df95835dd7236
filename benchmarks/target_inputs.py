"""The inputs that targets.py measures: the four real sets, and generated ones."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from make_sets import write_set

REAL_SETS = ("mnist", "fashion", "wordnet", "sift")
QUERIES = 2000
SIFT_ROWS = 300_000


def _mixed(sources: Any, dimensions: int, random: np.random.Generator) -> Any:
    """Features that are noisy mixtures of a few sources of falling strength."""
    count = sources.shape[1]
    weights = (
        random.standard_normal((count, dimensions)) / np.sqrt(np.arange(1, count + 1))[:, None]
    )
    noise = 0.2 * random.standard_normal((len(sources), dimensions), np.float32)
    return sources.astype(np.float32) @ weights.astype(np.float32) + noise


def heavy_tails(rows: int, random: np.random.Generator) -> Any:
    """96 correlated log-normal features in unlike units, as amounts and counts often are."""
    features = _mixed(random.standard_normal((rows, 16)), 96, random)
    return np.exp(1.5 * features / features.std(axis=0)) * random.lognormal(0, 1, 96)


def wide(rows: int, random: np.random.Generator) -> Any:
    """1,536 dimensions: 200 overlapping clusters near a subspace of 256."""
    centres = random.standard_normal((200, 256))[random.integers(200, size=rows)]
    return _mixed(centres + random.standard_normal((rows, 256)), 1536, random)


GENERATED: dict[str, tuple[int, Callable[[int, np.random.Generator], Any]]] = {
    "gaussian-3": (1_000_000, lambda rows, random: random.standard_normal((rows, 3))),
    "gaussian-8": (200_000, lambda rows, random: random.standard_normal((rows, 8))),
    "heavy-tails": (100_000, heavy_tails),
    "wide": (50_000, wide),
}


@dataclass(frozen=True)
class Case:
    """One run folder: a set and the conditions of its run."""

    source: str
    k: int = 10
    threads: int = 1
    whole: bool = False
    """All of sift's rows."""
    as_cosine: bool = False

    @property
    def name(self) -> str:
        marks = {
            "full": self.whole,
            "cosine": self.as_cosine,
            f"k{self.k}": self.k != 10,
            f"{self.threads}-threads": self.threads > 1,
        }
        return "-".join([self.source, *(mark for mark, applies in marks.items() if applies)])

    def options(self, data: Path, out: Path, most_rows: int | None) -> list[str]:
        """The options of `annbench run`. A generated set is made if it is not there yet."""
        path = data / f"{self.source}.hdf5"
        if self.source in GENERATED:
            path = _generated(self.source, out / "inputs", most_rows)
        with h5py.File(path) as file:
            rows, queries = len(file["train"]), len(file["test"])
        if self.source == "sift" and not self.whole:
            rows = min(rows, SIFT_ROWS)
        options = {
            "--dataset": path,
            "--train-size": min(rows, most_rows or rows),
            "--queries": min(queries, QUERIES, most_rows or queries),
            "-k": self.k,
            "--threads": self.threads,
            "--out": out / self.name,
        } | ({"--metric": "cosine"} if self.as_cosine else {})
        return [str(word) for option in options.items() for word in option]


def _generated(name: str, folder: Path, most_rows: int | None) -> Path:
    rows, make = GENERATED[name]
    rows = min(rows, most_rows or rows)
    path = folder / f"{name}-{rows}.hdf5"
    if not path.exists():
        vectors = make(rows + QUERIES, np.random.default_rng(0)).astype(np.float32)
        write_set(path, "euclidean", {"train": vectors[QUERIES:], "test": vectors[:QUERIES]})
    return path
