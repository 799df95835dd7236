import numpy as np
import pytest

import annbench
from annbench.errors import InputError
from annbench.plugin import grids


class Tree(annbench.Algorithm):
    name = "my.tree"

    def __init__(self, train, leaf_size: int = 8, rule="mean"): ...

    def search(self, queries, k, checks: int | None = None, eps: float = 0.0): ...


def test_combinations_vary_the_last_parameter_fastest():
    assert grids.combinations({}) == [{}]
    found = grids.combinations({"a": "word", "b": np.array([1, 2, 1])})
    assert found == [{"a": "word", "b": 1}, {"a": "word", "b": 2}]
    assert type(found[0]["b"]) is int


def test_values_are_read_as_python_would():
    texts = ["my.tree.checks=1, none", "my.tree.checks=-1", "other.mix=0.5,True,word"]
    assert grids.parse_params(texts) == {
        "my.tree": {"checks": [1, None, -1]},
        "other": {"mix": [0.5, True, "word"]},
    }


@pytest.mark.parametrize("text", ["checks=1", "tree.checks", "tree.checks=", "tree.checks=1,,2"])
def test_malformed_params(text):
    with pytest.raises(InputError, match=r"ALGO\.NAME"):
        grids.parse_params([text])


def test_values_go_to_the_method_that_takes_them():
    given = {"checks": [4, None], "leaf_size": 16, "eps": 1}
    assert grids.split_params(Tree, given) == (
        {"leaf_size": (16,)},
        {"checks": (4, None), "eps": (1,)},
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"leafsize": 4}, "did you mean 'leaf_size'"),
        ({"leaf_size": "big"}, "takes a whole number"),
        ({"leaf_size": None}, "takes a whole number"),
        ({"checks": 2.5}, "takes a whole number"),
        ({"eps": float("nan")}, "takes a number"),
        ({"rule": []}, "no values"),
        ({"rule": [[1]]}, "numbers, text or None"),
    ],
)
def test_bad_values_are_named(given, message):
    with pytest.raises(InputError, match=message):
        grids.split_params(Tree, given)


def test_a_parameter_that_may_be_none_is_checked_beside_a_name_that_only_types_know():
    class Typed(annbench.Algorithm):
        name = "typed"

        def __init__(self, train: NeverImported, size: int | None = None):  # noqa: F821
            pass

    with pytest.raises(InputError, match="whole number"):
        grids.check_build_params(Typed, {"size": "3"})
