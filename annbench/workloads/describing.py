"""The scenario of some data and options."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from annbench.datasets import Dataset
from annbench.options import Options
from annbench.scoring import content_hash
from annbench.workloads.filtered import filter_text, matching_rows
from annbench.workloads.scenario import Scenario
from annbench.workloads.schedule import live_rows
from annbench.workloads.steps import Search, Step


def describe_scenario(
    folds: Sequence[Dataset], options: Options, updates: Sequence[Step] = ()
) -> Scenario:
    first = folds[0]
    hashes = [
        content_hash(f.train, f.test, f.train_labels, f.test_labels, as_type=np.float32)
        for f in folds
    ]
    workload = [np.asarray(part) for part in _workload(folds, updates)]
    selectivity = float(matching_rows(first).mean() / len(first.train)) if first.filter else None
    return Scenario(
        dataset=first.name,
        data_hash=content_hash(np.array(hashes, dtype="S")),
        rows=len(first.train),
        dimensions=first.train.shape[1],
        queries=sum(len(fold.test) for fold in folds),
        folds=len(folds),
        metric=first.metric,
        classes=first.classes,
        k=options.k,
        notes=first.notes,
        filter=filter_text(options),
        selectivity=selectivity if options.filter else options.selectivity,
        updates=Path(getattr(options, "updates", None) or "").name,
        live_rows=[int(live.sum()) for live in live_rows(updates, len(first.train))],
        standardized=options.standardize,
        unlike_units=_has_unlike_units(first),
        regression=first.task == "regression",
        votes=(options.vote,),
        workload_hash=content_hash(*workload) if workload else "",
    ).asking(options.k, clients=options.clients)


def _has_unlike_units(data: Dataset) -> bool:
    if data.vector_type != "float32":
        return False
    spreads = data.train[:1000].std(axis=0, dtype=np.float64)
    return bool(spreads.any() and spreads.max() > 10 * np.median(spreads[spreads > 0]))


def _workload(folds: Sequence[Dataset], updates: Sequence[Step]) -> Iterator[Any]:
    for fold in folds:
        if fold.attributes and fold.filter:
            yield from (
                *fold.attributes.postings,
                fold.attributes.terms(fold.filter, len(fold.test)),
            )
    for step in updates:
        yield np.frombuffer(type(step).__name__.encode(), np.uint8)
        yield from () if isinstance(step, Search) else (step.rows,)
