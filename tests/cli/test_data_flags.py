import dataclasses
from pathlib import Path

import typer
from typer.testing import CliRunner

from annbench.cli.data_flags import with_data_flags
from annbench.data_options import DataOptions


def parsed(line):
    received = []

    @with_data_flags
    def command(data: DataOptions, own: int = 0):
        received.append((data, own))

    app = typer.Typer()
    app.command()(command)
    CliRunner().invoke(app, line.split(), catch_exceptions=False)
    return received[0]


def test_no_flags_give_the_defaults():
    assert parsed("") == (DataOptions(), 0)


def test_every_field_has_its_flag():
    data, own = parsed(
        "--metric angular --seed 1 --train-size 2 --queries 3 --folds 4 --label l --ignore a "
        "--task classification "
        "--ignore b --keep c --no-header --decimal , --query-file q --query-label-file ql "
        "--truth-file t --standardize --drop-invalid --own 5"
    )
    assert own == 5
    assert dataclasses.asdict(data) == {
        "metric": "cosine",
        "seed": 1,
        "train_size": 2,
        "queries": 3,
        "folds": 4,
        "label": "l",
        "ignore": ("a", "b"),
        "keep": ("c",),
        "task": "classification",
        "header": False,
        "decimal": ",",
        "query_file": Path("q"),
        "label_file": None,
        "query_label_file": Path("ql"),
        "truth_file": Path("t"),
        "standardize": True,
        "drop_invalid": True,
    }
    assert parsed("--label-file l")[0].label_file == Path("l")
