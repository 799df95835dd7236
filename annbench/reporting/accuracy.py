"""What an accuracy is worth: beside guessing, and without the queries that were seen before."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench._util.arrays import Labels
from annbench.reporting.ranking import Point
from annbench.reporting.words import score
from annbench.scoring import balanced_accuracy, paired_p_value

SIGNIFICANCE = 0.05


def in_context(point: Point) -> list[str]:
    labels, repeated = (point.results.per_query(name, point.row) for name in ("labels", "repeated"))
    sentences = [_against_guessing(np.asarray(labels), right := point.right())]
    if repeated is not None and repeated.all():
        sentences.append("Every query is also a training row, so this says nothing of new rows.")
    elif repeated is not None and repeated.any():
        sentences.append(
            f"{repeated.sum():,} of {len(repeated):,} queries are also training rows; "
            f"without them the accuracy is {score(right[~repeated].mean())}."
        )
    return sentences


def _against_guessing(labels: Labels, right: NDArray[Any]) -> str:
    guessed = labels == np.bincount(labels).argmax()
    better = right.mean() > guessed.mean() and paired_p_value(right, guessed) <= SIGNIFICANCE
    balanced = balanced_accuracy(labels, np.where(right, labels, -1))
    return (
        f"{'Always' if better else 'That is no better than always'} answering the majority class"
        f"{'' if better else ', which'} scores {score(guessed.mean())}. Balanced accuracy is "
        f"{score(balanced)}, where chance has {score(1 / len(np.unique(labels)))}."
    )
