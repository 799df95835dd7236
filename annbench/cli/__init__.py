"""The command line. Commands import what they need when called, so `--help` loads no NumPy."""

import pkgutil
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from annbench._util.terminal import printable
from annbench.cli import commands
from annbench.errors import InputError

BAD_INPUT = 2
HELP_GROUPS = {
    "What to measure": "dataset algos k metric params train_size queries plugins out help",
    "Target": "recall accuracy objective budget max_p99 max_build_seconds max_index_size",
    "Serving": "filter selectivity updates clients tag_file query_tag_file",
    "Classes and targets": "label task folds vote scaling standardize ties",
    "Running": "threads seed again max_recall timeout memory_limit shards scheduler",
}

UsageError: Any = typer.BadParameter.__base__
"""Typer does not export it, and only its older releases take it from Click."""


class _Command(TyperCommand):
    """Refuses an option that is given twice, of which the parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not option.multiple:
                raise UsageError(f"{option.opts[0]} is given more than once", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        if "dataset" not in (parameters := {each.name: each for each in self.get_params(ctx)}):
            super().format_options(ctx, formatter)
            return
        for title, names in (*HELP_GROUPS.items(), ("Reading a file", "")):
            own = [parameters.pop(n) for n in names.split() or list(parameters) if n in parameters]
            if records := [record for each in own if (record := each.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(records)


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
    app.callback()(_options)
    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}").command
        app.command(module.name.replace("_", "-"), cls=_Command)(command)
    return app


def main() -> None:
    if not sys.argv[1:]:
        make_app()(prog_name="annbench")  # shows the help, and exits
    try:
        status = make_app()(prog_name="annbench", standalone_mode=False)
    except InputError as error:
        _refuse(error)
    except UsageError as error:
        command = error.ctx.command_path if error.ctx else "annbench"
        _refuse(f"{error.format_message()} (see `{command} --help`)")
    sys.exit(status or 0)


def _refuse(reason: object) -> NoReturn:
    print(f"annbench: {printable(reason)}", file=sys.stderr)
    sys.exit(BAD_INPUT)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"annbench {version('annbench')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
