"""Which rows are indexed and which are queries."""

import warnings
from dataclasses import dataclass, field, replace

import numpy as np

from annbench._util.arrays import is_sparse
from annbench.datasets.cell_values import joined_cells
from annbench.datasets.lazy_rows import LazyRows
from annbench.datasets.metrics import Metric
from annbench.datasets.readers.hdf5_rows import ChunkedRows
from annbench.datasets.rows import Array, require_memory
from annbench.datasets.table import Contents, Table
from annbench.datasets.validation import valid_rows
from annbench.datasets.vector_types import stacked
from annbench.errors import InputError
from annbench.options import DataOptions

HELD_OUT_PARTS = 5
"""By default one row in this many is held out..."""
MOST_HELD_OUT = 10_000
"""...up to this many."""


def rows_needed(options: DataOptions) -> int | None:
    """How many of an unlabelled file's first rows decide the split; None for all."""
    if options.train_size is None or options.folds or options.label_file:
        return None
    if options.queries:
        return options.train_size + options.queries
    return max(options.train_size + MOST_HELD_OUT, HELD_OUT_PARTS * MOST_HELD_OUT)


@dataclass
class Splitter:
    """Splits contents into (training rows, queries) pairs, and notes what it did."""

    options: DataOptions
    metric: Metric | None
    """The metric that the rows, as stored, must suit."""
    in_memory: bool
    """All chosen rows will be held at once."""
    drop: bool | None
    """Whether invalid rows are dropped; None if there is no such option to advise."""
    notes: list[str] = field(default_factory=list)

    def split(self, contents: Contents) -> list[tuple[LazyRows, LazyRows]]:
        if self.options.folds:
            return self._folds(self._all(contents), self.options.folds)
        if self.options.queries == 0:
            train = self._chosen(contents.train, self.options.train_size)
            return [(train, train.take(slice(0)))]
        if contents.test is None:
            return [self._hold_out(contents.train)]
        train = self._chosen(contents.train, self.options.train_size)
        return [(train, self._chosen(contents.test, self.options.queries))]

    def _hold_out(self, table: Table) -> tuple[LazyRows, LazyRows]:
        train_size = self.options.train_size
        pool = self._chosen(table, train_size and train_size + self._query_count(len(table)))
        count = self._query_count(len(table) if train_size else len(pool))
        if count >= len(pool):
            raise InputError(
                f"{table.origin}: holding out {count:,} of its {len(pool):,} rows as queries "
                "leaves none to index"
            )
        held_out = np.zeros(len(pool), bool)
        held_out[self._sample(pool.classes, len(pool), count)] = True
        manner = "at random" if pool.classes is None else "at random, stratified by label"
        self.notes.append(f"Queries: held out {manner} (seed {self.options.seed}); never indexed")
        return pool.take(~held_out), pool.take(held_out)

    def _query_count(self, rows: int) -> int:
        return self.options.queries or min(MOST_HELD_OUT, max(1, rows // HELD_OUT_PARTS))

    def _all(self, contents: Contents) -> LazyRows:
        train = self._chosen(contents.train, None)
        if contents.test is None:
            return train
        upper, test = train.table, self._chosen(contents.test, None)
        labels = None if upper.labels is None else np.r_[upper.labels, test.table.labels]
        shared = upper.attributes.keys() & test.table.attributes.keys()
        attributes = {
            n: joined_cells([upper.attributes[n], test.table.attributes[n]]) for n in shared
        }
        rows = stacked([upper.rows, test.table.rows])
        table = Table(
            upper.origin, rows, labels, label_column=upper.label_column, attributes=attributes
        )
        return LazyRows(table, np.r_[train.numbers, test.numbers + len(upper)])

    def _folds(self, pool: LazyRows, folds: int) -> list[tuple[LazyRows, LazyRows]]:
        from sklearn.model_selection import KFold, StratifiedKFold

        labels = pool.classes
        kind = KFold if labels is None else StratifiedKFold
        try:
            with warnings.catch_warnings(action="ignore"):  # a rare class is noted below
                parts = list(kind(folds).split(pool.numbers, labels))
        except ValueError as error:
            rows = "rows" if labels is None else "rows in any class"
            raise InputError(f"{pool.table.origin}: too few {rows} for {folds} folds") from error
        self.notes.append(f"Folds: {kind.__name__}({folds}) over all {len(pool):,} rows")
        if labels is not None and np.unique_counts(labels).counts.min() < folds:
            self.notes.append("Some classes have fewer rows than there are folds")
        sizes = self.options.train_size, self.options.queries
        return [
            (
                self._shortened(pool.take(train), sizes[0]),
                self._shortened(pool.take(test), sizes[1]),
            )
            for train, test in parts
        ]

    def _shortened(self, rows: LazyRows, count: int | None) -> LazyRows:
        return rows.take(self._first(rows.classes, len(rows), min(count or len(rows), len(rows))))

    def _chosen(self, table: Table, count: int | None) -> LazyRows:
        """The valid ones among `count` of the table's rows. No other row is read."""
        count = min(count or len(table), len(table))
        if self.in_memory and not is_sparse(table.rows):
            require_memory(
                table.origin, (count, table.dimensions), min(table.rows.dtype.itemsize, 4)
            )
        require_memory(table.origin, (count,), 8)
        numbers = self._first(table.classes, len(table), count)
        if self.in_memory and isinstance(table.rows, ChunkedRows):
            table = replace(table, rows=table.rows.holding(int(numbers[-1]) + 1))
        chosen = LazyRows(table, numbers)
        return valid_rows(chosen, self.metric, self.drop, self.notes)

    def _first(self, labels: Array | None, rows: int, count: int) -> Array:
        """The first rows, unless they misrepresent the classes, as in a file sorted by label."""
        if labels is None or count == rows or _representative(labels, count):
            return np.arange(count)
        note = "The first rows do not represent the classes, so a stratified sample was taken"
        if note not in self.notes:
            self.notes.append(note)
        return self._sample(labels, rows, count)

    def _sample(self, labels: Array | None, rows: int, count: int) -> Array:
        """Ascending random positions, with each class within one row of its share."""
        random = np.random.default_rng(self.options.seed)
        if labels is None:
            return np.sort(random.choice(rows, count, replace=False))
        shuffled = random.permutation(rows)
        by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
        return np.sort(by_class[(np.arange(count) * rows + random.integers(rows)) // count])


def _representative(labels: Array, count: int) -> bool:
    """Whether the first labels' class shares are as near the whole's as chance would have them."""
    whole = np.bincount(labels + 1) / len(labels)  # a missing label is -1
    first = np.bincount(labels[:count] + 1, minlength=len(whole)) / count
    misplaced = np.abs(first - whole).sum() / 2
    return bool(misplaced <= 0.05 + 0.75 * np.sqrt(whole * (1 - whole) / count).sum())
