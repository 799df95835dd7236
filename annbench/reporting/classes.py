"""How a classifier does on each class."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from annbench._util.arrays import Labels
from annbench.reporting.sections import Cell, TextTable, figure
from annbench.reporting.words import score

MOST_CLASSES = 100
MOST_IN_MATRIX = 30
NO_VOTE = "(no neighbours)"


def class_tables(
    name: str, classes: Sequence[str], labels: Labels, votes: Labels
) -> list[TextTable]:
    """Precision, recall and F1 for each class, then the confusion matrix; folds are pooled."""
    pairs = Counter(zip(labels.tolist(), votes.tolist(), strict=True))
    seen = sorted({number for pair in pairs for number in pair})
    names = {n: NO_VOTE if n < 0 else classes[n] if classes else str(n) for n in seen}
    confusion = _matrix if len(names) <= MOST_IN_MATRIX else _commonest_mistakes
    return [_per_class(name, names, labels, votes), confusion(names, pairs)]


def _per_class(name: str, names: dict[int, str], labels: Labels, votes: Labels) -> TextTable:
    actual, predicted, right = (
        np.bincount(numbers, minlength=max(names) + 1).tolist()
        for numbers in (labels, votes[votes >= 0], labels[labels == votes])
    )
    numbers = [number for number in names if number >= 0]
    caption = f"Class by class: {name}."
    if len(numbers) > MOST_CLASSES:
        caption += f" These are the {MOST_CLASSES} largest of {len(numbers):,} classes."
        numbers = sorted(numbers, key=lambda number: -actual[number])[:MOST_CLASSES]
    rows = [
        [
            Cell(names[n]),
            _share(right[n], predicted[n]),
            _share(right[n], actual[n]),
            _share(2 * right[n], actual[n] + predicted[n]),
            _count(actual[n]),
        ]
        for n in numbers
    ]
    return TextTable(["class", "precision", "recall", "F1", "queries"], rows, caption)


def _matrix(names: dict[int, str], pairs: Counter[tuple[int, int]]) -> TextTable:
    rows = []
    for actual in (number for number in names if number >= 0):
        counts = [pairs[actual, predicted] for predicted in names]
        # The square root keeps rare mistakes visible beside the diagonal.
        cells = [_count(n)._replace(shade=(n / max(sum(counts), 1)) ** 0.5) for n in counts]
        rows.append([Cell(names[actual]), *cells])
    caption = "Confusion matrix: true classes down, predicted classes across."
    return TextTable(["true class", *names.values()], rows, caption)


def _commonest_mistakes(names: dict[int, str], pairs: Counter[tuple[int, int]]) -> TextTable:
    rows = [
        [Cell(names[actual]), Cell(names[predicted]), _count(count)]
        for (actual, predicted), count in pairs.most_common()
        if actual != predicted
    ]
    caption = "The largest mistakes in the confusion matrix, which is too large to show."
    return TextTable(["true class", "predicted", "queries"], rows[:MOST_IN_MATRIX], caption)


def _share(part: int, whole: int) -> Cell:
    return figure(part / whole if whole else None, score)


def _count(count: int) -> Cell:
    return Cell(f"{count:,}", count)
