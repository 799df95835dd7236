"""The two rules by which `weighted-knn` learns its feature weights."""

import numpy as np

from annbench import Labels, TrainingSet, Vectors
from annbench.kernels.codecs.subsample import Subsample
from annbench.kernels.indexes.probes import scan_without_index
from annbench.kernels.simd.memory import Array

_LOGISTIC_SAMPLE = 1024
_ANCHORS, _REFERENCES = 256, 2048  # a mini-batch: points, and those that may be their neighbours
_SURVEYED_ROWS = 4096
_LONGEST_RANGE = 6  # times the distance from the median within which most values lie
_POWERS = (1, 2, 4, 8)
_VOTERS = 10
_SPARSITY = 0.07
_SOFT_NEIGHBOURS = 30
_FLOOR = 0.3  # of the mean spread of the gradient


class Weighing:
    """Maps vectors to where plain distances are proportional to the weighted ones."""

    def __init__(self, weights: Array, vectors: Vectors) -> None:
        self._origin = np.median(vectors[:9], axis=0)  # so that an offset costs no precision
        self._factors = np.sqrt(weights / (weights.max() or 1)).astype(np.float32)

    def __call__(self, vectors: Vectors) -> Vectors:
        moved: Vectors = vectors - self._origin
        moved *= self._factors
        return moved


def logistic_weights(
    vectors: Vectors, labels: Labels, rate: float, steps: int, k: int, seed: int
) -> Array:
    """With over two classes, the mean of the updates for each but the first against the rest."""
    random, weights = np.random.default_rng(seed), np.ones(vectors.shape[1])
    for _ in range(steps):
        rows = _batch(random, len(vectors), _LOGISTIC_SAMPLE)
        points, own = vectors[rows], labels[rows]
        votes = own[_neighbours(weights, points, min(k, len(rows)))]
        # Each vote carries 1/share of its class's term, so no table of all classes is needed.
        share = (votes[:, :, None] == votes[:, None, :]).mean(axis=2)
        terms = (share - (votes == own[:, None])) * (1 - share) * (votes > 0)
        weights = np.maximum(0, weights - rate * terms.mean(axis=1) @ points / max(labels.max(), 1))
    return weights


def gradient_weights(vectors: Vectors, labels: Labels, rate: float, steps: int, seed: int) -> Array:
    """Adam on log-weights, raising leave-one-out soft-neighbour accuracy (diagonal NCA).

    Features are first divided by their range, outliers aside, so their units do not matter.
    """
    random = np.random.default_rng(seed)
    survey = _batch(np.random.default_rng(seed), len(vectors), _SURVEYED_ROWS)
    middle, ranges = _middle_and_ranges(vectors, survey)
    units = np.where(ranges > 0, ranges, 1)
    logs, mean, square = np.zeros((3, len(units)))
    sharpness = 0.0
    for step in range(1, steps + 1 if len(vectors) > 2 else 0):
        rows = random.permutation(_batch(random, len(vectors), _REFERENCES))
        points = ((vectors[rows] - middle) / units.astype(np.float32)).clip(-1, 1)
        sharpness = sharpness or _sharpness(points)
        weights = sharpness * np.exp(logs)
        slope = weights * _loss_slope(points, labels[rows], weights.astype(np.float32))
        mean += 0.1 * (slope - mean)
        square += 0.001 * (slope**2 - square)
        spread = np.sqrt(square / (1 - 0.999**step))
        # A floor under the spread keeps features with next to no gradient from wandering.
        logs -= rate * mean / (1 - 0.9**step) / (spread + _FLOOR * spread.mean() + 1e-12)
        logs = logs.clip(-30, 30)
    # Where tails are long, even a slight weight on a useless feature drowns the others.
    rivals = [np.exp(power * logs) * (ranges > 0) / units**2 for power in _POWERS]
    return _most_accurate([*rivals, np.ones(len(units))], vectors[survey], labels[survey])


def _middle_and_ranges(vectors: Vectors, survey: Array) -> tuple[Array, Array]:
    middle = np.median(vectors[survey], axis=0)
    gaps = np.sort(np.abs(vectors[survey] - middle), axis=0)
    # Nine in ten of the values that differ from the median, since a feature may be mostly zero.
    usual = gaps[-1 - np.count_nonzero(gaps, axis=0) // 10, np.arange(len(middle))]
    ranges = vectors.max(axis=0) - vectors.min(axis=0).astype(np.float64)
    return middle, np.where(usual > 0, np.minimum(ranges, _LONGEST_RANGE * usual), ranges)


def _most_accurate(rivals: list[Array], vectors: Vectors, labels: Labels) -> Array:
    """By how well each row's neighbours agree with its label. A later rival must lead clearly."""
    if len(vectors) <= 2 * _VOTERS:
        return rivals[0]

    def agreement(weights: Array) -> Array:
        ids = _neighbours(weights, vectors, _VOTERS + 1)
        if labels.dtype.kind == "f":
            return np.asarray(-np.square(labels[ids[:, 1:]].mean(axis=1) - labels))
        return np.asarray((labels[ids[:, 1:]] == labels[:, None]).mean(axis=1))

    best, marks = rivals[0], agreement(rivals[0])
    for rival in rivals[1:]:
        gains = agreement(rival) - marks
        if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)):
            best, marks = rival, marks + gains
    return best


def _neighbours(weights: Array, points: Vectors, k: int) -> Array:
    """Of each of a few points, among them all."""
    weighed = Weighing(weights, points)(points)
    return scan_without_index(Subsample(TrainingSet(weighed), rotate=False), weighed, k)


def _batch(random: np.random.Generator, count: int, most: int) -> Array:
    return np.arange(count) if count <= most else random.choice(count, most, replace=False)


def _distances(points: Array, weights: Array) -> Array:
    """From each anchor to every other point: squared distances, less the smallest."""
    distances = points**2 @ weights - 2 * (points[:_ANCHORS] * weights) @ points.T
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances - distances.min(axis=1, keepdims=True))


def _sharpness(points: Array) -> float:
    """The common weight at which a point has a few dozen soft neighbours."""
    rank = min(_SOFT_NEIGHBOURS, len(points) - 2)
    gaps = np.partition(_distances(points, np.ones_like(points[0])), rank, axis=1)[:, rank]
    return 1 / float(gaps.mean() or 1)


def _loss_slope(points: Array, labels: Labels, weights: Array) -> Array:
    """The gradient in `weights` of the soft error rate plus the sparsity penalty."""
    chances = np.exp(-np.minimum(_distances(points, weights), 40))
    chances /= chances.sum(axis=1, keepdims=True)
    if labels.dtype.kind == "f":  # the gaps between targets, in standard deviations
        alike = -np.abs(labels[:_ANCHORS, None] - labels).astype(np.float32) / np.float32(
            2 * labels.std() or 1
        )
    else:
        alike = labels[:_ANCHORS, None] == labels
    pulls = chances * (alike - (chances * alike).sum(axis=1, keepdims=True))
    slope = pulls.sum(axis=0) @ points**2 - 2 * (points[:_ANCHORS] * (pulls @ points)).sum(axis=0)
    return np.asarray(slope / len(pulls) + _SPARSITY / np.sqrt(len(weights)) * points.var(axis=0))
