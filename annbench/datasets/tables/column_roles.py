"""Which columns are the label and the features. Where two readings are plausible, it asks."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase

import numpy as np

from annbench.datasets.labels import LABEL_NAMES
from annbench.datasets.named_arrays import listed
from annbench.datasets.tables import lookalikes
from annbench.datasets.tables.columns import Column, kind_of
from annbench.datasets.tables.lookalikes import ID_NAME, has_classes
from annbench.datasets.tables.sheet import Sheet
from annbench.errors import InputError
from annbench.options import DataOptions

NUMBERED_EMBEDDING = re.compile(r"(?i)((emb(ed(ding)?)?s?|vec(tor)?|dim)[ _.-]?)\d+")


def label_of(sheet: Sheet, options: DataOptions) -> Column | None:
    if len(chosen := sheet.chosen(options.label)) > 1:
        raise InputError(f"--label takes one column, not {options.label!r}")
    spoken_for = sheet.chosen(*options.ignore, *options.keep, options.id)
    for column in (
        c for c in sheet.columns if c.name.lower() in LABEL_NAMES and c not in spoken_for
    ):
        target = column.name.lower() == "target" and column.kind == "numbers"
        chosen += [column] * (column.kind != "embeddings" and (target or has_classes(column)))
    return next(iter(chosen), None)


def features_of(
    sheet: Sheet, label: Column | None, options: DataOptions, ask: bool
) -> tuple[list[Column], dict[Column, str]]:
    """With the reason for leaving out each other column."""
    kept, filtered = set(sheet.chosen(*options.keep)), {name for name, _, _ in options.conditions}
    aside = {c: "--filter" for c in sheet.columns if c.name in filtered and c not in {*kept, label}}
    aside |= dict.fromkeys(sheet.chosen(options.id), "--id")
    aside |= dict.fromkeys(sheet.chosen(*options.ignore), "--ignore")
    rest = [c for c in sheet.columns if c is not label and c not in aside and (c.name or c.survey)]
    if vectors := _vectors(sheet, rest, options):
        return vectors, aside | dict.fromkeys(
            {*rest} - {*vectors}, "not the vectors; see --vectors"
        )
    numeric = [column for column in rest if column.kind == "numbers"]
    aside |= {c: why for c in rest if c not in kept and (why := _reason(sheet, c, numeric))}
    if not (features := [column for column in rest if column not in aside]):
        raise InputError(
            f"{sheet.origin} has no column of numbers to use among {listed(sheet.names)}"
        )
    [first, *others] = features
    if not others and first not in kept and first.name.lower() in ("id", "index") and aside:
        raise InputError(
            f"{sheet.origin} has no numbers but the column {first.name!r}; the vectors must be "
            f"columns of numbers or lists such as [0.1, 0.2], or else pass --keep {first.name!r}"
        )
    if ask and not (label or options.label_file):
        _ask_for_label(
            sheet, [c for c in rest if c not in kept and c.name.lower() != "id"], features
        )
    big = ask and not (options.standardize or options.scaling) and lookalikes.deciding(features)
    if big and big not in kept:
        raise InputError(
            f"{sheet.origin}: column {big.name!r} would decide nearly every distance; pass "
            f"--ignore {big.name!r} if it is no feature, --standardize to give all columns "
            f"one scale, or --keep {big.name!r} to use it as it is"
        )
    return features, aside


def _vectors(sheet: Sheet, columns: list[Column], options: DataOptions) -> list[Column]:
    """Those that --vectors names, or that plainly are the vectors; none if it is just features."""
    lists = [column for column in columns if column.kind == "embeddings"]
    if (wanted := options.vectors) is not None:
        named = [c for c in columns if fnmatchcase(c.name, str(wanted)) and c.name.lower() != "id"]
        named = named or [c for c in lists if c.name.startswith(f"{wanted}.")]
        named = named if named and wanted not in sheet.names else sheet.chosen(wanted)
        kinds = ("numbers",) if len(named) > 1 else ("numbers", "embeddings", "bytes")
        if wrong := listed(column.name for column in named if column.kind not in kinds):
            raise InputError(
                f"{sheet.origin}: --vectors needs numbers or one list column, not {wrong}"
            )
        return sorted(set(named), key=sheet.columns.index)
    even = [c for c in lists if c.cells.ndim > 1 or any(isinstance(cell, str) for cell in c.survey)]
    found = defaultdict(list, {column.name: [column] for column in even or lists})
    for column in columns:
        if column.kind == "bytes" and not (lists or ID_NAME.fullmatch(column.name)):
            raise InputError(
                f"{sheet.origin}: column {column.name!r} holds bytes; pass --vectors "
                f"{column.name!r} if they are vectors of float32, or --ignore {column.name!r}"
            )
        if (match := NUMBERED_EMBEDDING.fullmatch(column.name)) and (lists or not options.keep):
            found[f"{match[1]}*"].append(column)
    if len(names := [name for name, run in found.items() if len(run) > 3 or name[-1:] != "*"]) > 1:
        raise InputError(
            f"{sheet.origin}: the vectors may be each of {listed(names)}; choose with --vectors"
        )
    return found[names[0]] if names else []


def _reason(sheet: Sheet, column: Column, numeric: list[Column]) -> str | None:
    if column.kind == "formatted" and not ID_NAME.fullmatch(name := column.name):
        example = next(cell for cell in column.survey if kind_of(cell) == "formatted")
        as_label = f"pass --label {name!r} if it holds classes, " * has_classes(column)
        raise InputError(
            f"{sheet.origin}, column {name!r}: {example[:40]!r} is not a plain number; {as_label}"
            f"save it without units and separators, or pass --ignore {name!r}"
        )
    if column.kind != "numbers":
        return "empty" if column.kind == "empty" else "text"
    if column.name.lower() in LABEL_NAMES:
        return "named like a label; see --keep"
    return "an id or row number; see --keep" if lookalikes.is_id(column, numeric) else None


def _ask_for_label(sheet: Sheet, columns: list[Column], features: list[Column]) -> None:
    if texts := [each.name for each in columns if each.kind == "text" and has_classes(each)]:
        gaps = any(np.isnan(column.numbers).any() for column in features)
        raise InputError(
            f"{sheet.origin} has text in {listed(texts)}; pass --label {texts[0]!r} to classify "
            f"by it (other text is then left out), or --ignore {','.join(texts)!r}"
            + "; it also has missing values: add --drop-invalid"
            * gaps
        )
    if names := [each.name for each in lookalikes.like_labels(features) if each in columns]:
        too, every = f", as does {listed(names[1:])}" * (len(names) > 1), ",".join(names)
        raise InputError(
            f"{sheet.origin}: column {names[0]!r} looks like class labels{too}; pass --label "
            f"{names[0]!r} to classify by it, or --ignore {every!r} or --keep {every!r} to search "
            "without labels"
        )
