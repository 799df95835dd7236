"""From returned ids to scores: truth, recall, the vote and their uncertainty."""

from annbench.scoring.distances import true_distances
from annbench.scoring.hashing import content_hash
from annbench.scoring.scorer import BadAnswerError, Marks, Reference, Scorer, checked_ids
from annbench.scoring.statistics import (
    Estimate,
    balanced_accuracy,
    estimate,
    paired_p_value,
    without_stall,
)
from annbench.scoring.truth import ExactSearch, Truth, find_truth
from annbench.scoring.voting import Ties, vote

__all__ = [
    "BadAnswerError",
    "Estimate",
    "ExactSearch",
    "Marks",
    "Reference",
    "Scorer",
    "Ties",
    "Truth",
    "balanced_accuracy",
    "checked_ids",
    "content_hash",
    "estimate",
    "find_truth",
    "paired_p_value",
    "true_distances",
    "vote",
    "without_stall",
]
