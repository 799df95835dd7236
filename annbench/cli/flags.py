"""The fields of an options class as a command's options."""

import inspect
import shlex
import sys
from collections.abc import Callable, Collection
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from annbench.options import DataOptions, Options

PluginFlag = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="A plugin in a single file; repeatable."),
]
_KINDS = {None: bool, "N": int, "R": float, "S": float, "SECONDS": float, "MS": float}


def with_options(
    options: type[Options], lists: Collection[str] = (), hidden: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command that takes `**values` one option for each field; the data's come last.

    Those in `lists` take several values. Those in `hidden` are left out of the help.
    """

    def parameter(each: Field[Any]) -> inspect.Parameter:
        value, text, names, repeatable = each.metadata["flag"]
        kind: Any = _KINDS.get(value, str)
        default = None if repeatable or each.name in lists else each.default
        if each.name in lists:
            value += f",{value}" * (each.name != "dataset")
            text += f" Default: {each.default}." * (each.default is not None)
        if repeatable or each.name in lists:
            kind, text = list[str], f"{text} Repeatable."
        names = names or [f"--{each.name.replace('_', '-')}"]
        option = typer.Option(*names, metavar=value, help=text, hidden=each.name in hidden)
        return inspect.Parameter(
            each.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if each.name == "dataset" else default,
            annotation=Annotated[kind | None, option],
        )

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def call(**values: Any) -> None:
            command(**{name: value for name, value in values.items() if value not in (None, [])})

        ordered = sorted(fields(options), key=lambda each: each in fields(DataOptions))
        parameters = [parameter(each) for each in ordered]
        vars(call)["__signature__"] = inspect.Signature(parameters)
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        call.__doc__ = command.__doc__
        return call

    return decorate


def command_line() -> str:
    """The command that is running, as a shell would take it."""
    return shlex.join(["annbench", *sys.argv[1:]])
