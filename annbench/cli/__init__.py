"""The command line. Commands import what they need when called, so `--help` loads no NumPy."""

import pkgutil
import sys
from importlib import import_module

import typer

from annbench.cli import commands
from annbench.errors import InputError
from annbench.terminal import printable

BAD_INPUT = 2


def make_app() -> typer.Typer:
    app = typer.Typer(
        name="annbench",
        help="Benchmark nearest-neighbour search and k-NN classification.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}").command
        app.command(module.name.replace("_", "-"))(command)
    return app


def main() -> None:
    try:
        make_app()(prog_name="annbench")
    except InputError as error:
        print(f"annbench: {printable(error)}", file=sys.stderr)
        sys.exit(BAD_INPUT)
