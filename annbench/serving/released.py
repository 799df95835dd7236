"""What an index that 0.2.0 stored leaves unsaid."""

from annbench.plugin.protocol import Params

_DEFAULTS_OF_0_2_0: dict[str, Params] = {"kd-forest": {"trees": 1}}


def params_of_0_2_0(algorithm: str, given: Params) -> Params:
    """With the defaults that have changed since, so that a rebuild gives the index that it was."""
    return {**_DEFAULTS_OF_0_2_0.get(algorithm, {}), **given}
