"""Measuring and preparing vectors as the libraries' own guides tell their users to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench import Metric, Vectors

SAMPLE_ROWS = 4096


def unit_rows(vectors: Vectors) -> Vectors:
    """The rows scaled to length 1. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    lengths[lengths == 0] = 1
    unit: Vectors = np.divide(vectors, lengths[:, None], out=np.empty_like(vectors))
    return unit


def for_metric(vectors: Vectors, metric: Metric) -> Vectors:
    """Under cosine, unit rows: on those, Euclidean distance and inner product rank as cosine does.

    An inner-product search need not do this to its queries, whose length changes no ranking.
    """
    return unit_rows(vectors) if metric == "cosine" else vectors


def zero_padded(vectors: Vectors, dimensions: int) -> Vectors:
    """The vectors with at least this many dimensions, and the same distances."""
    if vectors.shape[1] >= dimensions:
        return vectors
    padded = np.zeros((len(vectors), dimensions), np.float32)
    padded[:, : vectors.shape[1]] = vectors
    return padded


def as_bytes_if_lossless(vectors: Vectors) -> NDArray[Any]:
    if vectors.min() < 0 or vectors.max() > 255:
        return vectors
    return octets if ((octets := vectors.astype(np.uint8)) == vectors).all() else vectors


def sample(vectors: Vectors, rows: int = SAMPLE_ROWS, seed: int = 0) -> Vectors:
    """At most this many rows, drawn at random."""
    if len(vectors) <= rows:
        return vectors
    return vectors[np.sort(np.random.default_rng(seed).choice(len(vectors), rows, replace=False))]


def fits_16_bits(vectors: Vectors) -> bool:
    """Whether float16 holds the vectors with an error far below their spread."""
    # Half the range leaves room for queries and for differences.
    if max(vectors.max(), -vectors.min()) > np.finfo(np.float16).max / 2:
        return False
    rows = sample(vectors, 256)
    error = np.linalg.norm(rows - rows.astype(np.float16), axis=1)
    spread = np.linalg.norm(rows - np.roll(rows, 1, axis=0), axis=1)
    # In few dimensions neighbours lie much closer together than two random rows.
    closeness = len(vectors) ** (-1 / vectors.shape[1])
    return bool(np.median(error) < 1e-3 * closeness * np.median(spread))


def leading_dimensions(vectors: Vectors, variance: float) -> int | None:
    """How many principal components, in 32s, hold this share of the variance.

    None if that is more than half of them: projecting would cost more than it saves.
    """
    rows = sample(vectors).astype(np.float64)
    if min(rows.shape) < 128:
        return None
    rows -= np.median(rows[:: len(rows) // 128], axis=0)
    # Each row counts alike, so that a few outliers do not pass for all the variance.
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(np.float64).tiny)
    gram = rows.T @ rows if len(rows) >= rows.shape[1] else rows @ rows.T
    held = np.cumsum(np.linalg.eigvalsh(gram)[::-1])
    needed = int(np.searchsorted(held, variance * held[-1]))
    kept = max(64, 32 * (needed // 32 + 1))
    return kept if kept <= min(rows.shape) // 2 else None
