"""Every option, declared once for the command line and for Python. This loads no NumPy."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from annbench.errors import InputError, unknown
from annbench.plugin.grids import parse_number, parse_params

TIMEOUT_SECONDS = 1800.0
DEFAULT_RECALL = 0.95
AXES = ("dataset", "train_size", "metric", "scaling", "selectivity", "clients", "k", "vote")
"""A run takes several values of these, and has a scenario for each combination."""
UPDATES = ("sliding", "churn", "drift")
MODEL_OBJECTIVES = ("accuracy", "balanced-accuracy", "r2")
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
_ADDRESS = r"((tcp|tls)://)?([\w.-]+|\[[\w:.%]+\]):(?P<port>\d{1,5})"


class Flag(NamedTuple):
    """How an option appears on the command line. Without a `value`, it is a switch."""

    value: str | None
    help: str
    names: Sequence[str] = ()
    repeatable: bool = False


def _option(default: Any, value: str | None, text: str, *names: str, many: bool = False) -> Any:
    return field(default=default, metadata={"flag": Flag(value, text, names, many)})


@dataclass(frozen=True, kw_only=True, eq=False)
class DataOptions:
    """How one data set is read and split; docs/data.md explains each."""

    metric: str | None = _option(
        None, "M", "euclidean, cosine, ip, manhattan, hamming or jaccard. Default: the data's own."
    )
    seed: int = _option(0, "N", "Seeds the hold-out, generated data and every algorithm.")
    train_size: int | None = _option(None, "N", "Index only N training rows.")
    queries: int | None = _option(None, "N", "Use only N queries, or hold out N rows.")
    folds: int | None = _option(None, "N", "Cross-validate over all rows, as StratifiedKFold(N).")
    vectors: str | None = _option(
        None, "COLUMN", "The vectors: columns, or a pattern such as emb_*."
    )
    id: str | None = _option(None, "COLUMN", "Your ids of the rows.")
    label: str | None = _option(
        None, "COLUMN", "The classes or targets: a name, or a number from 1."
    )
    task: str | None = _option(None, "TASK", "classification or regression, if that is unclear.")
    ignore: Sequence[str] = _option((), "COLUMN,...", "Columns to leave out.", many=True)
    keep: Sequence[str] = _option(
        (), "COLUMN,...", "Columns to use as features, however they look.", many=True
    )
    header: bool | None = _option(
        None, None, "Whether a CSV file has a header, if that is unclear.", "--header/--no-header"
    )
    delimiter: str | None = _option(
        None, "MARK", "What separates a CSV file's cells: one character, tab or space."
    )
    decimal: str | None = _option(None, "MARK", "A CSV file's decimal mark, if that is unclear.")
    query_file: str | Path | None = _option(None, "PATH", "Queries, in any format of --dataset.")
    label_file: str | Path | None = _option(None, "PATH", "One label per row of the data set.")
    query_label_file: str | Path | None = _option(None, "PATH", "One label per query.")
    truth_file: str | Path | None = _option(None, "PATH", "True neighbours; audited before use.")
    filter: Any = _option(
        (),
        "COLUMN[>=VALUE]",
        "Search only rows with the query's own value, or that meet a condition.",
        many=True,
    )
    tag_file: str | Path | None = _option(None, "PATH", "The rows' tags, as big-ann's .spmat.")
    query_tag_file: str | Path | None = _option(None, "PATH", "The tags that each query requires.")
    scaling: str | None = _option(None, "HOW", "raw or standardized features.")
    standardize: bool = _option(False, None, "Scale the features to mean 0 and variance 1.")
    drop_invalid: bool = _option(False, None, "Drop and count rows with missing or bad values.")

    @classmethod
    def given(cls, values: Mapping[str, Any]) -> Self:
        """From keywords, of which one may be mistyped."""
        known = [each.name for each in fields(cls)]
        if values.get("updates") and "updates" not in known:
            raise InputError("only `run` takes --updates")
        if strange := values.keys() - set(known):
            raise unknown("argument", min(strange), [*known, "labels", "query_labels", "progress"])
        return cls(**values)

    def __post_init__(self) -> None:
        is_filter = self.filter != "" and not isinstance(self.filter, Mapping)
        self._require("filter", is_filter, "text such as 'tenant' or 'price<50', or a list of such")
        for name in ("ignore", "keep", "filter"):
            columns = getattr(self, name) or ()
            self._set(name, (columns,) if isinstance(columns, str) else tuple(map(str, columns)))
        if isinstance(self.vectors, list | tuple):
            self._set("vectors", ",".join(map(str, self.vectors)))
        self._whole("seed", 0, 2**32 - 1)
        for name, least in {"train_size": 1, "queries": int(bool(self.folds)), "folds": 2}.items():
            if getattr(self, name) is not None:
                self._whole(name, least)
        self._among("task", None, "classification", "regression")
        self._set("scaling", {"standardised": "standardized"}.get(self.scaling or "", self.scaling))
        self._among("scaling", None, "raw", "standardized")
        if self.scaling:
            self._set("standardize", self.scaling != "raw")
        if (self.tag_file is None) != (self.query_tag_file is None):
            raise InputError("--tag-file and --query-tag-file go together")
        if self.tag_file and "tags" not in self.filter:
            self._set("filter", (*self.filter, "tags"))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}")
        if self.delimiter is not None:
            self._set("delimiter", _DELIMITERS.get(self.delimiter, self.delimiter))
            mark = str(self.delimiter)
            is_mark = mark.isascii() and re.fullmatch(r'[^\w"\r\n.]', mark) is not None
            self._require("delimiter", is_mark, "an ASCII mark such as , or ; or else tab or space")
        if self.label is not None and self.label_file is not None:
            raise InputError("pass --label or --label-file, not both")

    @property
    def conditions(self) -> list[tuple[str, str, str | None]]:
        """Each filter's column, comparison and value. Without a value, it is each query's own."""
        parts = (re.split("(<=|>=|==?|<|>)", text, maxsplit=1) for text in self.filter)
        return [
            (column.strip(), rest[0].replace("==", "="), rest[1].strip())
            if rest
            else (column, "=", None)
            for column, *rest in parts
        ]

    def _refuse_together(self, name: str, *others: str) -> None:
        for other in others:
            if getattr(self, name) and getattr(self, other):
                raise InputError(f"--{name} does not work with --{other}")

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _require(self, name: str, holds: bool, what: str) -> None:
        if not holds:
            flag = "-k" if name == "k" else f"--{name.replace('_', '-')}"
            raise InputError(f"{flag} must be {what}, not {getattr(self, name)!r}")

    def _whole(self, name: str, least: int, most: float = math.inf) -> None:
        value = getattr(self, name)
        span = f", {least} or more" if math.isinf(most) else f" from {least} to {most:,}"
        holds = isinstance(value, Integral) and least <= int(value) <= most
        self._require(name, holds, f"a whole number{span}")
        self._set(name, int(value))

    def _above_0(self, name: str, most: float = math.inf) -> None:
        if (value := getattr(self, name)) is not None:
            what = "above 0" if math.isinf(most) else f"above 0, up to {most:g}"
            self._require(name, isinstance(value, Real) and 0 < float(value) <= most, what)
            self._set(name, float(value))

    def _among(self, name: str, *choices: str | None) -> None:
        if (value := getattr(self, name)) not in choices:
            raise unknown(f"--{name}", str(value), filter(None, choices))

    def _size(self, name: str) -> None:
        if (value := getattr(self, name)) is not None:
            self._require(name, bytes_in(value) >= 1e6, "a size such as 500MB or 4GiB")
            self._set(name, bytes_in(value))


@dataclass(frozen=True, kw_only=True, eq=False)
class Options(DataOptions):
    """What a run and a tuning share. One of these describes one scenario."""

    dataset: Any = _option(None, "NAME|PATH", "A set from `annbench list`, or your own file.")
    algos: Any = _option("all", "NAME,NAME", "Names from `annbench list`, or all, core or peers.")
    k: int = _option(10, "N", "Neighbours per query.", "-k", "--k")
    vote: str = _option("uniform", "HOW", "Neighbours count alike (uniform), or by 1 / distance.")
    selectivity: float | None = _option(
        None, "S", "Random filters that keep this share of the rows."
    )
    clients: int | None = _option(None, "N", "Concurrent callers, of one query each.")
    threads: int = _option(1, "N", "Threads that each algorithm may use.")
    params: Any = _option((), "ALGO.NAME=V,V", "Just these values.", "--param", many=True)
    ties: Literal["nearest", "lowest-label"] = _option(
        "nearest", "RULE", "Who wins a tied vote: nearest, or lowest-label as in scikit-learn."
    )
    plugins: Any = _option((), "FILE.py", "A plugin in a single file.", "--plugin", many=True)
    memory_limit: int | None = _option(
        None, "SIZE", "The limit for each job, such as 4GB. Default: 90% of the free memory."
    )
    scheduler: str | None = _option(None, "ADDRESS", "Run the jobs on this Dask cluster.")
    shards: int | None = _option(None, "N", "Split each index into N parts.")
    out: str | Path | None = _option(
        None, "DIR", "The folder to write or continue. Default: new, in reports/."
    )
    again: bool = _option(False, None, "Measure the jobs even if --out already holds them.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("k", 1)
        self._whole("threads", 1, 1024)
        self._among("ties", "nearest", "lowest-label")
        self._among("vote", "uniform", "distance")
        self._above_0("selectivity", 1)
        if self.clients is not None:
            self._whole("clients", 1, 256)
        self._refuse_together("shards", "filter", "selectivity", "clients")
        self._size("memory_limit")
        self._set("params", parse_params(self.params or ()))
        if self.shards is not None:
            self._whole("shards", 1, 1024)
        if self.scheduler is not None:
            match = re.fullmatch(_ADDRESS, str(self.scheduler))
            holds = bool(match and 0 < int(match["port"]) < 2**16)
            self._require("scheduler", holds, "an address such as tcp://HOST:8786")

    @classmethod
    def for_each_scenario(cls, values: Mapping[str, Any]) -> list[Self]:
        # Iterators are read once, since every scenario needs them.
        values = {n: list(v) if hasattr(v, "__next__") else v for n, v in values.items()}
        axes = {name: _several(name, values[name]) for name in AXES if name in values}
        for name in (name for name, listed in axes.items() if not listed):
            raise InputError(f"{name} has no values")
        combinations = (zip(axes, each, strict=True) for each in itertools.product(*axes.values()))
        return [cls.given({**values, **dict(combination)}) for combination in combinations]


@dataclass(frozen=True, kw_only=True, eq=False)
class RunOptions(Options):
    updates: str | Path | None = _option(
        None,
        "HOW",
        "Inserts and deletes between searches: sliding, churn, drift or RUNBOOK.yaml[:SECTION].",
    )
    max_recall: float = _option(1.0, "R", "Stop raising the effort at this recall.")
    timeout: float = _option(TIMEOUT_SECONDS, "SECONDS", "For each warm-up, build and setting.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._refuse_together("updates", "folds", "shards")
        if self.updates and self.updates not in UPDATES and not Path(self.updates).suffix:
            raise unknown("--updates", str(self.updates), [*UPDATES, "RUNBOOK.yaml"])
        self._above_0("max_recall", 1)
        self._above_0("timeout")


@dataclass(frozen=True, kw_only=True, eq=False)
class TuneOptions(Options):
    recall: float | None = _option(None, "R", f"The recall to reach. Default: {DEFAULT_RECALL}.")
    accuracy: float | None = _option(None, "R", "The accuracy to reach, in place of a recall.")
    budget: float = _option(60.0, "SECONDS", "Wall time for the command, apart from compiling.")
    objective: str = _option(
        "throughput",
        "GOAL",
        "throughput of a batch; latency of one query; or the best model by accuracy, "
        "balanced-accuracy or r2.",
    )
    max_p99: float | None = _option(
        None, "MS", "Rule out what answers 1% of its calls more slowly."
    )
    max_build_seconds: float | None = _option(None, "SECONDS", "Rule out slower builds.")
    max_index_size: int | None = _option(None, "SIZE", "Rule out what needs more memory to serve.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.recall is not None and self.accuracy is not None:
            raise InputError("give a target for recall or for accuracy, not both")
        for name, most in {"recall": 1, "accuracy": 1, "budget": 1e9}.items():
            self._above_0(name, most)
        self._above_0("max_build_seconds")
        self._above_0("max_p99")
        self._set("objective", str(self.objective).lower().replace("_", "-"))
        self._among("objective", "throughput", "latency", *MODEL_OBJECTIVES)
        if self.objective in MODEL_OBJECTIVES:
            for name in (
                "recall",
                "accuracy",
                "filter",
                "selectivity",
                "clients",
                "shards",
                "max_p99",
                "max_build_seconds",
                "max_index_size",
                "params",
            ):
                if getattr(self, name):
                    flag = {"params": "param"}.get(name, name.replace("_", "-"))
                    raise InputError(f"--objective {self.objective} does not work with --{flag}")
        elif self.folds:
            raise InputError("tuning splits the queries itself, and takes no --folds")
        self._size("max_index_size")


def _several(name: str, value: Any) -> list[Any]:
    """The values of an axis: a list of them, or text with commas. A data set may be a list too."""
    if name == "dataset":
        several = isinstance(value, list) and all(
            isinstance(each, str | os.PathLike | Mapping) or hasattr(each, "train")
            for each in value
        )
        return value if several else [value]
    parts = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    words = [
        word for part in parts for word in (part.split(",") if isinstance(part, str) else [part])
    ]
    words = [word.strip() if isinstance(word, str) else word for word in words]
    return list(dict.fromkeys(map(parse_number, words)))


def bytes_in(size: str | float) -> int:
    """From a number or a text such as `500MB`, `2G` or `1.5GiB`; 0 if it is neither."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d\d?)?) *([kmgt]?)(i?)b?", str(size).strip().lower())
    if not match:
        return 0
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))
