"""A data set, ready to be benchmarked."""

from dataclasses import dataclass, field

import numpy as np

from annbench.algorithm import Metric
from annbench.arrays import Ids, Labels, Vectors
from annbench.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training rows and queries. `load` makes the vectors read-only, and may map them from disk."""

    name: str
    train: Vectors = field(repr=False)
    test: Vectors = field(repr=False)
    metric: Metric = "euclidean"
    train_labels: Labels | None = field(default=None, repr=False)
    test_labels: Labels | None = field(default=None, repr=False)
    """Present exactly when `train_labels` is."""
    classes: tuple[str, ...] = ()
    """The text of each class number, in sorted order."""
    truth: Ids | None = field(default=None, repr=False)
    """The neighbours that the file claims under `metric`: valid row numbers, but not audited."""
    notes: tuple[str, ...] = ()
    """What was understood, in lines for the user."""
    centred: bool = False
    """The vectors were moved to the origin to fit float32, which keeps only Euclidean distances."""

    def require_rows(self, k: int) -> None:
        """Refuse a k that the training rows cannot supply."""
        if k > len(self.train):
            raise InputError(
                f"{self.name}: k = {k} is more than its {len(self.train):,} training rows"
            )

    def unsuited_to(self, metric: Metric) -> str | None:
        """Why an algorithm cannot run here under another metric of its own, if it cannot."""
        if metric == self.metric:
            return None
        if self.centred:
            return f"the data was centred to fit float32, which changes {metric} neighbours"
        if metric == "cosine" and not all(np.any(v, axis=1).all() for v in (self.train, self.test)):
            return "the data has zero vectors, which have no cosine"
        return None
