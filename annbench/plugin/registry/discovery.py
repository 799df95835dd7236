"""Finding plugins and loading them so that a broken one harms no other."""

import contextlib
import io
import traceback
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import NamedTuple

from annbench._util.processes.child import Child, ChildError
from annbench._util.processes.supervisor import summarize
from annbench._util.threads import each
from annbench.errors import InputError
from annbench.plugin.hooks import PROJECT
from annbench.plugin.named_set import NamedSet
from annbench.plugin.reader import Reader
from annbench.plugin.registry.plugins import Plugin, PluginError
from annbench.plugin.registry.records import Fault, Registered, RegisteredSet


class Loaded(NamedTuple):
    algorithms: Sequence[Registered] = ()
    faults: Sequence[Fault] = ()


def installed_plugins() -> tuple[Plugin, ...]:
    """Every entry point; the built-in ones first, so that they keep their names."""
    plugins = [
        Plugin(point.name, point.dist.name, point.dist.version, _target(point))
        for point in entry_points(group=PROJECT)
        if point.dist
    ]
    return tuple(sorted(plugins, key=lambda plugin: (not plugin.built_in, plugin.package)))


def _target(point: EntryPoint) -> str:
    return f"{point.module}:{point.attr or ''}"


def file_plugin(file: str | Path) -> Plugin:
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"the plugin file {str(file)!r} does not exist or is not a file")
    return Plugin(path.stem, path.name, path=path)


@cache
def load_installed(plugins: tuple[Plugin, ...], import_seconds: float) -> Loaded:
    return load(plugins, import_seconds)


def load(plugins: Sequence[Plugin], import_seconds: float) -> Loaded:
    """Import the plugins here, third-party ones only after they survive it in a child."""
    foreign = [plugin for plugin in plugins if not plugin.built_in]
    faults = [fault for fault in each(partial(_try, import_seconds), foreign, threads=4) if fault]
    broken = {fault.plugin for fault in faults}
    algorithms: list[Registered] = []
    for plugin in plugins:
        if plugin not in broken:
            with _noting_fault(plugin, faults):
                algorithms += [Registered(found, plugin) for found in plugin.algorithms()]
    return Loaded(algorithms, faults)


def load_named_sets(plugins: Iterable[Plugin]) -> tuple[list[RegisteredSet], list[Fault]]:
    sets: list[RegisteredSet] = []
    faults: list[Fault] = []
    for plugin in plugins:
        with _noting_fault(plugin, faults):
            for found in plugin.named_sets():
                if not isinstance(found, NamedSet):
                    raise PluginError(f"{found!r} is not an annbench.NamedSet")
                sets.append(RegisteredSet(found, plugin))
    return sets, faults


def load_readers(plugins: Iterable[Plugin]) -> tuple[list[Reader], list[Fault]]:
    readers: list[Reader] = []
    faults: list[Fault] = []
    for plugin in plugins:
        with _noting_fault(plugin, faults):
            readers += plugin.readers()
    return readers, faults


def _try(import_seconds: float, plugin: Plugin) -> Fault | None:
    with Child(partial(Plugin, **vars(plugin)), import_seconds) as child:
        try:
            child.call(Plugin.exercise)
        except ChildError as error:
            child.close()
            reason = error.reason.removeprefix(f"{PluginError.__name__}: ")
            return Fault(plugin.name, plugin, f"on loading, {reason}", error.status, child.output)
    return None


@contextlib.contextmanager
def _noting_fault(plugin: Plugin, faults: list[Fault]) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # standard output is for results
            yield
    except (Exception, SystemExit) as error:
        reason = f"on loading, {summarize(error)}"
        faults.append(Fault(plugin.name, plugin, reason, log=traceback.format_exc()))
