"""The classes that 0.2.0's pickles of `gpu-exact` name. Such an index is rebuilt as it loads."""

from typing import NamedTuple


class Block(NamedTuple):
    given: object
    scaled: object
    squares: object


class BlockedSearch:
    pass
