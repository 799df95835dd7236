"""The options that choose, read and split a data set, shared by the commands that take one."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from annbench.data_options import DataOptions

DatasetFlag = Annotated[
    str,
    typer.Option(
        "--dataset", metavar="NAME|PATH", help="A set from `annbench list`, or your own file."
    ),
]


def _flag(
    name: str, kind: Any, metavar: str | None, text: str, hidden: bool = False
) -> inspect.Parameter:
    flag = f"--{name.replace('_', '-')}"
    if kind == bool | None:
        flag += f"/--no-{name}"
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if kind == list[str] | None else getattr(DataOptions, name),
        annotation=Annotated[kind, typer.Option(flag, metavar=metavar, help=text, hidden=hidden)],
    )


_FLAGS = (
    _flag("metric", str | None, "M", "euclidean, cosine or ip. Default: the data set's own."),
    _flag("seed", int, "N", "Seeds the hold-out, generated data and every algorithm."),
    _flag("train_size", int | None, "N", "Index only N training rows."),
    _flag("queries", int | None, "N", "Use only N queries, or hold out N rows."),
    _flag("folds", int | None, "N", "Cross-validate over all rows, as StratifiedKFold(N)."),
    _flag("label", str | None, "COLUMN", "The column of class labels: its name, or number from 1."),
    _flag(
        "task", str | None, "TASK", "classification: the labels are classes, whatever they seem."
    ),
    _flag("ignore", list[str] | None, "COLUMN,...", "Columns to leave out."),
    _flag("keep", list[str] | None, "COLUMN,...", "Features that only look like ids or labels."),
    _flag("header", bool | None, None, "Whether a CSV file has a header, where that is unclear."),
    _flag("decimal", str | None, "MARK", "A CSV file's decimal mark, where that is unclear."),
    _flag("query_file", Path | None, "PATH", "Queries, in any format that --dataset reads."),
    _flag("label_file", Path | None, "PATH", "One label per row of the data set."),
    _flag("query_label_file", Path | None, "PATH", "One label per query."),
    _flag("truth_file", Path | None, "PATH", "Each query's true neighbours; audited before use."),
    _flag("standardize", bool, None, "Scale features to mean 0, variance 1 on the training rows."),
    _flag("drop_invalid", bool, None, "Drop rows with missing or invalid values, and count them."),
)


def with_data_flags(command: Callable[..., None], folds: bool = True) -> Callable[..., None]:
    """Show a command's parameter `data: DataOptions` as one option per field, in its place.

    Without `folds` that option is left out of the help, but still parsed, so that the command can
    say why it refuses it.
    """
    hidden = {} if folds else {"folds": _flag("folds", int | None, "N", "", hidden=True)}
    flags = [hidden.get(flag.name, flag) for flag in _FLAGS]

    @wraps(command)
    def with_flags(**values: Any) -> None:
        data = DataOptions(**{flag.name: values.pop(flag.name) for flag in _FLAGS})
        command(data=data, **values)

    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command, eval_str=True).parameters.values():
        own = parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        parameters += flags if parameter.name == "data" else [own]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags
