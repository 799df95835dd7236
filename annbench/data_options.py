"""How a data set is read and split. Free of NumPy, so that the command line can import it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from annbench.algorithm import METRICS, Metric
from annbench.errors import InputError, unknown

METRIC_NAMES: dict[str, Metric] = {metric: metric for metric in METRICS} | {
    "l2": "euclidean",
    "angular": "cosine",
    "normalized": "cosine",
    "dot": "ip",
}


def metric_named(name: str) -> Metric:
    """The metric that goes by this name, here or in other benchmarks."""
    if str(name).lower() not in METRIC_NAMES:
        raise unknown("metric", str(name), METRICS)
    return METRIC_NAMES[name.lower()]


@dataclass(frozen=True)
class DataOptions:
    """Each field is the command-line option of the same name; docs/data.md explains them."""

    metric: Metric | None = None
    seed: int = 0
    train_size: int | None = None
    queries: int | None = None
    folds: int | None = None
    label: str | None = None
    task: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    header: bool | None = None
    decimal: str | None = None
    query_file: str | Path | None = None
    label_file: str | Path | None = None
    query_label_file: str | Path | None = None
    truth_file: str | Path | None = None
    standardize: bool = False
    drop_invalid: bool = False

    def __post_init__(self) -> None:
        if self.metric is not None:
            object.__setattr__(self, "metric", metric_named(self.metric))
        for name in ("ignore", "keep"):
            columns = getattr(self, name) or ()
            listed = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
            object.__setattr__(self, name, listed)
        for name, least in {"seed": 0, "train_size": 1, "queries": 0, "folds": 2}.items():
            value = getattr(self, name)
            if value is not None and not (hasattr(value, "__index__") and value >= least):
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} must be a whole number, {least} or more, not {value!r}")
        if self.seed >= 2**32:
            raise InputError(f"--seed must be below {2**32:,}")
        if self.task not in (None, "classification"):
            raise InputError(f"--task can only be classification, not {self.task!r}")
        if self.queries == 0 and self.folds:
            raise InputError("--folds needs --queries of 1 or more")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}")
        if self.label is not None and self.label_file is not None:
            raise InputError("pass --label or --label-file, not both")
