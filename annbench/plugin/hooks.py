"""The hooks that a plugin may implement."""

# Older releases of pluggy evaluate the annotations of a hook.
from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from annbench.plugin.named_set import NamedSet
    from annbench.plugin.protocol import Algorithm
    from annbench.plugin.reader import Reader

PROJECT = "annbench"
"""The pluggy project and the entry-point group."""

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def annbench_algorithms() -> Iterable[type[Algorithm]]:
    """The plugin's algorithms."""
    raise NotImplementedError


@hookspec
def annbench_datasets() -> Iterable[NamedSet]:
    """The plugin's named data sets."""
    raise NotImplementedError


@hookspec
def annbench_readers() -> Iterable[Reader]:
    """The file formats that the plugin reads."""
    raise NotImplementedError
