"""How sure a score is."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Z_95 = 1.959963984540054


class Estimate(NamedTuple):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float


def estimate(folds: Sequence[NDArray[Any]], out_of: int = 1) -> Estimate:
    """The mean over folds of per-query marks, each between 0 and `out_of`, as a share.

    The interval is Wilson's. A query's k neighbours are not independent trials, so the number
    of trials is the one that gives a binomial the variance seen between queries. For right or
    wrong marks that is the number of queries.
    """
    share = float(np.mean([marks.sum() / (marks.size * out_of) for marks in folds]))
    pooled = np.concatenate(folds) / out_of
    mean, variance = float(pooled.mean()), float(pooled.var())
    trials = len(pooled) * (mean * (1 - mean) / variance if np.ptp(pooled) else 1)
    weight = Z_95**2 / trials
    centre = (share + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    low, high = max(centre - margin, 0.0), min(centre + margin, 1.0)
    return Estimate(share, min(low, share), max(high, share))


def without_stall(seconds: Sequence[float], factor: float = 1.5) -> list[float]:
    """Timings of the same work, in order of length, less the longest if it stands alone."""
    ordered = sorted(seconds)
    return ordered[:-1] if len(ordered) > 1 and ordered[-1] > factor * ordered[-2] else ordered


def balanced_accuracy(labels: NDArray[Any], votes: NDArray[Any]) -> float:
    """The mean, over the classes that the queries have, of the share that was found."""
    sizes = np.bincount(labels)
    return float(np.mean(np.bincount(labels, labels == votes)[sizes > 0] / sizes[sizes > 0]))


def paired_p_value(first: NDArray[Any], second: NDArray[Any]) -> float:
    """The exact two-sided sign test on the same queries; McNemar's, for right or wrong marks."""
    from scipy.special import bdtr  # slow to import

    first, second = first[: len(second)], second[: len(first)]  # one may have answered fewer
    wins, losses = int((first > second).sum()), int((first < second).sum())
    if wins == losses:
        return 1.0
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def r_squared(targets: NDArray[Any], predicted: NDArray[Any]) -> float:
    """As scikit-learn's: with constant targets it is 1 or 0."""
    missed, spread = np.square(targets - predicted).mean(), targets.var()
    return float(1 - missed / spread if spread else missed == 0)


def mean_estimate(value: float, per_query: NDArray[Any]) -> Estimate:
    """With the normal interval of a mean of these."""
    margin = Z_95 * float(per_query.std()) / math.sqrt(max(len(per_query) - 1, 1))
    return Estimate(value, value - margin, value + margin)


def gain_p_value(gains: NDArray[Any]) -> float:
    """The two-sided paired t-test, on each query's gain."""
    from scipy.special import stdtr  # slow to import

    if len(gains) < 2 or not np.ptp(gains):
        return float(len(gains) < 6 or not gains.any())
    return 2 * float(
        stdtr(len(gains) - 1, -abs(gains.mean()) / gains.std(ddof=1) * math.sqrt(len(gains)))
    )
