"""Columns on which a run's filter would not do what it seems to say."""

import unicodedata

import numpy as np

from annbench.datasets.tables.columns import kind_of
from annbench.datasets.tables.written_times import looks_like_date, time_in
from annbench.errors import InputError
from annbench.index.values import is_rounded_id
from annbench.plugin.attributes import Attribute


def refuse_range_on_text(name: str, column: Attribute) -> None:
    """By the alphabet, 100 comes before 50, and 1/6/2025 before 2/1/2020."""
    if not len(column.codes):
        return
    texts = column.values.tolist()
    if np.array(list(map(looks_like_date, texts)))[column.codes].mean() > 0.5:
        for text in texts:
            if time_in(text) is None:
                raise InputError(
                    f"--filter: column {name!r} has dates, but {text[:40]!r} does not sort as one; "
                    "write them as 2025-06-01, with empty cells for gaps"
                )
    kinds = np.array(list(map(kind_of, texts)))
    if np.isin(kinds, ("numbers", "formatted"))[column.codes].mean() > 0.5:
        odd = column.values[kinds != "numbers"].tolist()
        cause = f"{odd[0][:40]!r} is not a plain number" if odd else "its numbers are text"
        raise InputError(
            f"--filter: column {name!r} cannot be compared by size, since {cause}; "
            "save it as numbers, with empty cells for gaps"
        )


def lookalike_note(name: str, column: Attribute) -> str | None:
    """On two values that print alike. They may be two tenants, so they are never merged."""
    by_look: dict[str, str] = {}
    for text in column.values.tolist():
        look = " ".join(unicodedata.normalize("NFKC", text).split())
        other = by_look.setdefault(look, text)
        if other != text:
            return (
                f"Warning: in column {name!r}, {other[:40]!a} and {text[:40]!a} differ only in "
                "spaces or Unicode form, and the filter keeps them apart"
            )
    return None


def refuse_rounded_ids(name: str, column: Attribute) -> None:
    """Whoever saved these as floats may have made one tenant of two."""
    if large := [value for value in column.values.tolist() if is_rounded_id(value)]:
        raise InputError(
            f"--filter: column {name!r} holds floats, which cannot keep numbers as large as "
            f"{large[0]!r} apart; store it as integers or as text"
        )
