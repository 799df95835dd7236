"""scikit-learn's metrics, each as a transform of the rows and a metric that an index has.

Under a name that scikit-learn knows, the distances are scikit-learn's, or the data is refused.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from annbench._util.arrays import is_sparse
from annbench.datasets.metrics import BY_NAME
from annbench.errors import InputError, unknown
from annbench.plugin.protocol import METRICS, MetricName

type Floats = NDArray[np.float64]
type Rows = Any
"""An array, or SciPy's sparse rows."""

PRECOMPUTED = "precomputed"
_MOST_CATEGORIES = 2**15
"""Over all features, under hamming. Each takes a bit of every row."""


class Space:
    """One in which the index searches the rows as they are, and its distances are the answer."""

    is_remeasured = False
    """Whether `between` can work distances out from the given rows, without their rounding."""
    accepts_rounding = False
    """Whether float32 may reorder near rows, so that the search must look past the nearest."""
    is_transformed = False
    """Whether the index holds other rows than those given, or measures another distance."""

    def __init__(self, name: str, metric: MetricName) -> None:
        self.name = name
        self.metric = metric

    def fit(self, rows: Rows) -> Rows:
        """The rows for the index."""
        return self.transform(rows)

    def transform(self, queries: Rows) -> Rows:
        return queries

    def without_direction(self, queries: Rows) -> NDArray[np.bool_] | None:
        """Which of the transformed queries are at distance 1 from every row, if any can be."""
        return None

    def reported(self, distances: Floats) -> Floats:
        """From the index's distances. It keeps their order."""
        return distances

    def between(self, rows: Rows, queries: Rows) -> Floats:
        """From each query to the row beside it. Both are float64, as they were given."""
        raise NotImplementedError

    def within(self, rows: Rows, queries: Rows, radius: float) -> NDArray[np.bool_]:
        return self.between(rows, queries) <= radius


class Euclidean(Space):
    is_remeasured = True

    def between(self, rows: Rows, queries: Rows) -> Floats:
        return np.sqrt(_squared_gaps(rows, queries))

    def within(self, rows: Rows, queries: Rows, radius: float) -> NDArray[np.bool_]:
        """scikit-learn compares the squares, which can decide a row on the very edge."""
        return _squared_gaps(rows, queries) <= radius * radius


class SquaredEuclidean(Space):
    is_remeasured = True
    is_transformed = True

    def reported(self, distances: Floats) -> Floats:
        return distances * distances

    def between(self, rows: Rows, queries: Rows) -> Floats:
        return _squared_gaps(rows, queries)


class Manhattan(Space):
    is_remeasured = True

    def between(self, rows: Rows, queries: Rows) -> Floats:
        return _sums(abs(rows - queries))


class Cosine(Space):
    """A zero vector is at distance 1 from every vector, as if it were at right angles to all.

    So zero rows get a further axis of their own. Sparse rows need none: the index takes them.
    """

    is_remeasured = True
    _has_further_axis = False

    def fit(self, rows: Rows) -> Rows:
        self._has_further_axis = not is_sparse(rows) and not rows.any(axis=1).all()
        self.is_transformed |= self._has_further_axis
        return self.transform(rows)

    def transform(self, queries: Rows) -> Rows:
        if not self._has_further_axis:
            return queries
        queries = _dense(queries)
        return np.column_stack([queries, ~queries.any(axis=1)])

    def without_direction(self, queries: Rows) -> NDArray[np.bool_] | None:
        if self._has_further_axis:
            return np.asarray(queries[:, -1] != 0)
        return np.asarray((queries != 0).sum(axis=1) == 0).ravel()

    def between(self, rows: Rows, queries: Rows) -> Floats:
        lengths = np.sqrt(_sums(rows * rows) * _sums(queries * queries))
        cosines = _sums(rows * queries) / np.where(lengths > 0, lengths, 1)
        return np.asarray(np.clip(1 - cosines, 0, 2))


class Correlation(Cosine):
    """The cosine between rows from which their own mean was taken."""

    is_transformed = True

    def transform(self, queries: Rows) -> Rows:
        queries = _dense(queries)
        for row in np.flatnonzero((queries == queries[:, :1]).all(axis=1))[:1]:
            raise InputError(f"row {row} is constant, so it has no correlation with any other")
        return _centred(queries)

    def fit(self, rows: Rows) -> Rows:
        return self.transform(rows)

    def between(self, rows: Rows, queries: Rows) -> Floats:
        return super().between(_centred(_dense(rows)), _centred(_dense(queries)))


class Haversine(Space):
    """The angle between two places, which grows with the chord between them on the unit sphere."""

    is_remeasured = True
    is_transformed = True
    accepts_rounding = True  # on the Earth, float32 has steps of about 0.4 m

    def fit(self, rows: Rows) -> Rows:
        return self.transform(rows).astype(np.float32)

    def transform(self, queries: Rows) -> Rows:
        if queries.shape[1] != 2:
            raise InputError("haversine needs two columns: latitude and longitude, in radians")
        latitude, longitude = _dense(queries).astype(np.float64).T
        from_axis = np.cos(latitude)
        return np.column_stack(
            [from_axis * np.cos(longitude), from_axis * np.sin(longitude), np.sin(latitude)]
        )

    def reported(self, distances: Floats) -> Floats:
        return np.asarray(2 * np.arcsin(np.minimum(distances / 2, 1)))

    def between(self, rows: Rows, queries: Rows) -> Floats:
        chords = np.sqrt(_squared_gaps(self.transform(rows), self.transform(queries)))
        return self.reported(chords)


class Hamming(Space):
    """The share of the features that differ.

    Zeros and ones are bits as they stand. Any other feature gets a bit for each of its values,
    and one for all values that the training rows lack. Where it differs, two bits then do.
    """

    def __init__(self, features: int = 0) -> None:
        super().__init__("hamming", "hamming")
        self._most_differing = features
        self._categories: list[NDArray[Any]] | None = None

    def fit(self, rows: Rows) -> Rows:
        rows = _dense(rows)
        self._most_differing = rows.shape[1]
        if not _are_zeros_and_ones(rows):
            self._categories = [np.unique(feature) for feature in rows.T]
            self._most_differing *= 2
            count = sum(map(len, self._categories))
            if count > _MOST_CATEGORIES:
                raise InputError(
                    f"hamming compares categories, and these features have {count:,} different "
                    f"values in all; the limit is {_MOST_CATEGORIES:,}"
                )
        return self.transform(rows)

    def transform(self, queries: Rows) -> Rows:
        queries = _dense(queries)
        if self._categories is not None:
            return _one_hot_bits(queries, self._categories)
        if not _are_zeros_and_ones(queries):
            raise InputError("the training rows are zeros and ones, so the queries must be too")
        return np.packbits(queries != 0, axis=1)

    def reported(self, distances: Floats) -> Floats:
        return distances / self._most_differing


class Jaccard(Space):
    """Between the sets of features that are not zero.

    Two empty sets are at distance 0 here, and at 1 in an index. So they get a member of their own.
    """

    _has_further_member = False

    def fit(self, rows: Rows) -> Rows:
        self._has_further_member = not csr_array(rows != 0).sum(axis=1).all()
        return self.transform(rows)

    def transform(self, queries: Rows) -> Rows:
        members = csr_array(queries != 0)
        if not self._has_further_member:
            return members
        is_empty = members.sum(axis=1) == 0
        return hstack([members, csr_array(is_empty[:, None])], "csr")


_KINDS: dict[str, type[Space]] = {
    "euclidean": Euclidean,
    "manhattan": Manhattan,
    "cosine": Cosine,
    "jaccard": Jaccard,
}
_TRANSFORMS: dict[str, tuple[type[Space], MetricName]] = {
    "sqeuclidean": (SquaredEuclidean, "euclidean"),
    "correlation": (Correlation, "cosine"),
    "haversine": (Haversine, "euclidean"),
}


def space_named(name: object) -> Space:
    """A new one, not yet fitted."""
    lowered = str(name).lower()
    if lowered in _TRANSFORMS:
        kind, metric = _TRANSFORMS[lowered]
        return kind(lowered, metric)
    if lowered not in BY_NAME:
        raise unknown("metric", str(name), [*METRICS, *_TRANSFORMS, "minkowski", PRECOMPUTED])
    if lowered == "hamming":
        return Hamming()
    own = BY_NAME[lowered].name
    return _KINDS.get(own, Space)(own, own)


def _dense(rows: Rows) -> NDArray[Any]:
    return np.asarray(rows.toarray() if is_sparse(rows) else rows)


def _sums(rows: Rows) -> Floats:
    """From left to right, as scikit-learn adds. NumPy's `sum` pairs terms, and rounds otherwise."""
    return np.asarray(rows.sum(axis=1) if is_sparse(rows) else rows.cumsum(axis=1)[:, -1])


def _squared_gaps(rows: Rows, queries: Rows) -> Floats:
    gaps = rows - queries
    return _sums(gaps * gaps)


def _centred(rows: NDArray[Any]) -> Floats:
    return np.asarray(rows - rows.mean(axis=1, keepdims=True, dtype=np.float64))


def _are_zeros_and_ones(rows: NDArray[Any]) -> bool:
    return rows.dtype == np.bool_ or bool(((rows == 0) | (rows == 1)).all())


def _one_hot_bits(rows: NDArray[Any], categories: list[NDArray[Any]]) -> NDArray[np.uint8]:
    """Packed. Each feature's bits are those of its `categories`, and then one for any other."""
    bits = sum(len(known) + 1 for known in categories)
    packed = np.zeros((len(rows), -(-bits // 8)), np.uint8)
    every_row = np.arange(len(rows))
    first_bit = 0
    for feature, known in zip(rows.T, categories, strict=True):
        places = known.searchsorted(feature).clip(max=len(known) - 1)
        bit = first_bit + np.where(known[places] == feature, places, len(known))
        packed[every_row, bit // 8] |= (1 << (bit % 8)).astype(np.uint8)
        first_bit += len(known) + 1
    return packed
