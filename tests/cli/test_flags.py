"""Every option reaches a command as it would reach Python."""

from dataclasses import fields

import pytest
import typer
from typer.testing import CliRunner

from annbench.cli.flags import with_options
from annbench.options import AXES, RunOptions, TuneOptions


def parsed(words, options=RunOptions):
    app, seen = typer.Typer(), []
    app.command()(with_options(options, lists=AXES)(lambda **values: seen.append(values)))
    CliRunner().invoke(app, words.split(), catch_exceptions=False)
    return options.for_each_scenario(seen[0])


@pytest.mark.parametrize("options", [RunOptions, TuneOptions])
def test_the_defaults_are_pythons(options):
    assert vars(parsed("--dataset d", options)[0]) == vars(options(dataset="d"))


def test_every_field_has_its_flag():
    [given] = parsed(
        "--dataset d --metric ip --seed 1 --train-size 2 --queries 3 --folds 4 --label a "
        "--task classification --ignore b --keep c --no-header --decimal , --query-file q "
        "--query-label-file ql --truth-file t --standardize --drop-invalid --algos x -k 5 "
        "--threads 6 --param x.y=7 --ties lowest-label --plugin p --memory-limit 8GB "
        "--scheduler h:9 --shards 2 --out o --again --max-recall 0.5 --timeout 1.5 "
        "--vectors v --id i"
    )
    default = RunOptions()
    others = [
        parsed(f"--dataset d {words}")[0]
        for words in (
            "--label-file l --filter a=1 --clients 2 --vote distance --scaling standardized",
            "--selectivity 0.1 --updates churn --delimiter tab",
            "--tag-file t --query-tag-file q",
        )
    ]
    for name in (field.name for field in fields(given)):
        assert any(getattr(each, name) != getattr(default, name) for each in (given, *others)), name
    assert (given.header, given.params, given.memory_limit) == (False, {"x": {"y": [7]}}, 8e9)


def test_lists_and_repeats_make_scenarios():
    scenarios = parsed("--dataset a:n=1,m=2 --dataset b -k 1,3 -k 5 --train-size 9")
    assert [(each.dataset, each.k, each.train_size) for each in scenarios] == [
        (name, k, 9) for name in ("a:n=1,m=2", "b") for k in (1, 3, 5)
    ]
