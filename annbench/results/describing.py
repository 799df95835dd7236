"""Describing the machine, the software and the data of a run."""

from __future__ import annotations

import platform
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from annbench.machine import total_memory, usable_cores
from annbench.results.records import Machine, Run
from annbench.scoring import Ties, content_hash

if TYPE_CHECKING:
    from annbench.arrays import Readable
    from annbench.datasets import Fold

LIBRARIES = ("annbench", "numpy", "numba", "scipy", "scikit-learn")


def this_machine() -> Machine:
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return Machine(
        host=platform.node(),
        cpu=model[1].strip() if model else platform.processor() or platform.machine(),
        cores=usable_cores(),
        memory_gib=round(total_memory() / 2**30),
        system=f"{platform.system()} {platform.machine()}",
    )


def library_versions() -> dict[str, str]:
    """Python and the libraries that any job's figures may depend on."""
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def describe_run(
    folds: Sequence[Fold[Readable]],
    *,
    k: int,
    threads: int,
    seed: int,
    ties: Ties,
    command: str,
    options: Mapping[str, Any] | None = None,
    notes: Sequence[str] = (),
) -> Run:
    first = folds[0]
    hashes = [
        content_hash(fold.train, fold.test, fold.train_labels, fold.test_labels) for fold in folds
    ]
    return Run(
        dataset=first.name,
        data_hash=content_hash(np.array(hashes, dtype="S")),
        rows=len(first.train),
        dimensions=first.train.shape[1],
        queries=sum(len(fold.test) for fold in folds),
        folds=len(folds),
        metric=first.metric,
        classes=tuple(first.classes or ()),
        k=k,
        threads=threads,
        seed=seed,
        ties=ties,
        machine=this_machine(),
        versions=library_versions(),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        options=options or {},
        commands=(command,),
        notes=notes,
    )
