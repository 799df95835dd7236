from annbench_example import ExampleSearch

from annbench.checking import assert_conforms


def test_follows_the_protocol() -> None:
    assert_conforms(ExampleSearch)
