"""From returned ids to scores: truth, recall, the vote and their uncertainty."""

from annbench.scoring.distances import true_distances
from annbench.scoring.eligibility import Eligible
from annbench.scoring.hashing import content_hash
from annbench.scoring.reference import Marks, Reference, references_for
from annbench.scoring.statistics import balanced_accuracy, estimate, paired_p_value
from annbench.scoring.truth import find_eligible_truth, find_truth
from annbench.scoring.voting import Ties, vote

__all__ = [
    "Eligible",
    "Marks",
    "Reference",
    "Ties",
    "balanced_accuracy",
    "content_hash",
    "estimate",
    "find_eligible_truth",
    "find_truth",
    "paired_p_value",
    "references_for",
    "true_distances",
    "vote",
]
