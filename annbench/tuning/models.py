"""The k-NN model that was chosen, and how it fared on rows that had no say."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench.results import Row
from annbench.scoring import estimate
from annbench.scoring.statistics import Estimate, gain_p_value, mean_estimate, r_squared
from annbench.tuning.outcome import write_choice

SIGNIFICANT = 0.02
_TIE = 0.02
"""Scores tie within this share of the best one's 95% margin."""


@dataclass(frozen=True)
class Model:
    k: int
    metric: str
    standardized: bool
    vote: str
    score: float
    """Over the folds."""

    def __str__(self) -> str:
        scaling = "standardized" if self.standardized else "raw"
        return f"k = {self.k}, {self.metric}, {scaling} features, {self.vote} vote"


@dataclass(frozen=True)
class Selected:
    """What `annbench.tune` returns for the objectives accuracy, balanced-accuracy and r2."""

    choice: Model | None
    """`best`, if it beats the baseline on the held-out rows."""
    best: Model
    runners_up: Sequence[Model]
    objective: str
    confirmed_score: float
    interval: tuple[float, float]
    baseline_score: float
    """Of always answering the commonest class, or the mean."""
    p_value: float
    queries: int
    python: str
    path: Path
    folder: Path

    def write(self) -> None:
        write_choice(self, Model)


def ranked_models(rows: Sequence[Row], objective: str) -> list[Model]:
    """The best first. Of those that tie with it, the cheapest leads."""
    column = objective.replace("-", "_")
    scored = sorted(
        (row for row in rows if row.status == "ok"), key=lambda row: -getattr(row, column)
    )
    models = [Model(r.k, r.metric, r.standardized, str(r.vote), getattr(r, column)) for r in scored]
    top: Any = scored[0]
    margin = top.r2 - top.r2_low if objective == "r2" else top.accuracy - top.accuracy_low
    tied = [model for model in models if model.score >= models[0].score - _TIE * margin - 1e-12]
    cheapest = min(
        tied, key=lambda m: (m.metric == "manhattan", m.k, m.standardized, m.vote != "uniform")
    )
    return [cheapest, *(model for model in models if model is not cheapest)]


def confirmation(
    objective: str, labels: NDArray[Any], votes: NDArray[Any], baseline: NDArray[Any]
) -> tuple[Estimate, float, float]:
    """The score, the baseline's, and the p-value of their difference."""
    if objective == "r2":
        own, other = (
            1 - np.square(labels - each) / (labels.var() or 1) for each in (votes, baseline)
        )
        score = mean_estimate(r_squared(labels, votes), own)
    else:
        sizes = np.bincount(labels)
        weights = (
            1.0
            if objective == "accuracy"
            else len(labels) / np.count_nonzero(sizes) / sizes[labels]
        )
        own, other = (weights * (labels == each) for each in (votes, baseline))
        score = (
            estimate([own]) if objective == "accuracy" else mean_estimate(float(own.mean()), own)
        )
    return score._replace(high=min(score.high, 1.0)), float(other.mean()), gain_p_value(own - other)
