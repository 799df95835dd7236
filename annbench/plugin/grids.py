"""Grids of parameters: expanding them, reading them from text, checking them against signatures."""

import inspect
import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from annbench._util.signatures import signature_of
from annbench.errors import InputError, unknown
from annbench.plugin.protocol import Algorithm, Grid, Params, implements

OVERFETCH = "overfetch"
"""How many times k to ask for under a filter, of an algorithm that cannot filter."""
_WORDS = {"none": None, "null": None, "true": True, "false": False}
_SWITCH_WORDS = ("yes", "no", "y", "n", "on", "off")
"""As text, each of these is true."""


def combinations(grid: Grid) -> list[dict[str, Any]]:
    """Every setting of a grid, the last parameter varying fastest. An empty grid has one."""
    axes = [values_of(name, values) for name, values in grid.items()]
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]


def values_of(name: str, values: Any) -> tuple[Any, ...]:
    """One axis of a grid as distinct plain Python values. A lone value is an axis of one."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = (values,)
    plain = [value.item() if hasattr(value, "item") else value for value in values]
    if not plain:
        raise InputError(f"parameter {name!r} has no values")
    for value in plain:
        if not isinstance(value, str | int | float | None):
            raise InputError(f"parameter {name!r} takes numbers, text or None, not {value!r}")
    return tuple(dict.fromkeys(plain))


def build_parameters(algorithm: type[Algorithm]) -> dict[str, inspect.Parameter]:
    """The named parameters of `__init__`, after `train`."""
    return _named(algorithm.__init__, skip=2)


def query_parameters(algorithm: type[Algorithm]) -> dict[str, inspect.Parameter]:
    """The named parameters of `search`, after `queries` and `k`."""
    return _named(algorithm.search, skip=3)


def check_build_params(algorithm: type[Algorithm], params: Params) -> None:
    """Raise InputError for a name that `__init__` lacks, or a value of the wrong kind."""
    _check(algorithm, "build", algorithm.__init__, build_parameters(algorithm), params)


def check_query_params(algorithm: type[Algorithm], params: Params, filtered: bool = False) -> None:
    """Raise InputError for a name that `search` lacks, or a value of the wrong kind."""
    if filtered and OVERFETCH in params and not implements(algorithm, "search_filtered"):
        params = dict(params)
        if not isinstance(factor := params.pop(OVERFETCH), Integral) or int(factor) < 1:
            raise InputError(f"{OVERFETCH} must be a whole number of 1 or more, not {factor!r}")
    _check(algorithm, "query", algorithm.search, query_parameters(algorithm), params)


def split_params(algorithm: type[Algorithm], given: Mapping[str, Any]) -> tuple[Grid, Grid]:
    """Sort a user's values into a checked build grid and a checked query grid."""
    build_names = {*build_parameters(algorithm), *algorithm.build_grid}
    query_names = {*query_parameters(algorithm), *algorithm.query_grid, OVERFETCH}
    build: dict[str, tuple[Any, ...]] = {}
    query: dict[str, tuple[Any, ...]] = {}
    for name, values in given.items():
        if name in query_names and name not in algorithm.build_grid:
            query[name] = values_of(name, values)
        elif name in build_names or _takes_any_name(algorithm.__init__):
            build[name] = values_of(name, values)
        elif _takes_any_name(algorithm.search):
            query[name] = values_of(name, values)
        else:
            raise unknown(
                f"{algorithm.name} parameter", name, build_names | query_names - {OVERFETCH}
            )
    for params in combinations(build):
        check_build_params(algorithm, params)
    for params in combinations(query):
        check_query_params(algorithm, params, filtered=True)
    return build, query


def parse_params(texts: Mapping[str, Any] | str | Iterable[str]) -> Mapping[str, Any]:
    """Read texts like `kd-forest.trees=4,8` as {algorithm: {parameter: values}}, if not yet so."""
    if isinstance(texts, Mapping):
        return texts
    given: dict[str, dict[str, list[Any]]] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        target, _, listed = text.partition("=")
        algorithm, _, name = target.strip().rpartition(".")
        words = [word.strip() for word in listed.split(",")]
        if not (algorithm and name and all(words)):
            raise InputError(f"--param takes ALGO.NAME=VALUE,VALUE, not {text!r}")
        given.setdefault(algorithm, {}).setdefault(name, []).extend(map(_parse_value, words))
    return given


def parse_number(word: Any) -> Any:
    """The number that a text spells, or else the same."""
    for number in (int, float) if isinstance(word, str) else ():
        try:
            return number(word)
        except ValueError:
            continue
    return word


def _parse_value(word: str) -> Any:
    return _WORDS.get(word.lower(), parse_number(word))


def _named(method: Callable[..., Any], skip: int) -> dict[str, inspect.Parameter]:
    parameters = list(signature_of(method).parameters.values())[skip:]
    return {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _takes_any_name(method: Callable[..., Any]) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in signature_of(method).parameters.values())


def _check(
    algorithm: type[Algorithm],
    stage: str,
    method: Callable[..., Any],
    parameters: Mapping[str, inspect.Parameter],
    params: Params,
) -> None:
    for name, value in params.items():
        if name in parameters:
            if wanted := _unmet_kind(parameters[name], value):
                raise InputError(f"{algorithm.name}.{name} takes {wanted}, not {value!r}")
        elif not _takes_any_name(method):
            raise unknown(f"{algorithm.name} {stage} parameter", name, parameters)


def _unmet_kind(parameter: inspect.Parameter, value: Any) -> str | None:
    """What a parameter that is a plain number or a switch wants, if the value is not that."""
    kinds = set(re.split(r"\s*\|\s*", str(parameter.annotation)))
    if isinstance(parameter.default, bool) and parameter.annotation is parameter.empty:
        return "true or false" if str(value).lower() in _SWITCH_WORDS else None
    if not kinds <= {"bool", "int", "float", "None"} or (value is None and "None" in kinds):
        return None
    if "bool" in kinds and value in (True, False):
        return None
    number = isinstance(value, Real) and not isinstance(value, bool)
    if "float" in kinds:
        return None if number and not math.isnan(value) else "a number"
    if "int" in kinds:
        return None if number and isinstance(value, Integral) else "a whole number"
    return "true or false"


def is_exact(algorithm: type[Algorithm], query_params: Params) -> bool:
    """Whether the algorithm declares this setting exact."""
    if not isinstance(algorithm.exact, Mapping):
        return bool(algorithm.exact) and OVERFETCH not in query_params
    defaults = {name: each.default for name, each in query_parameters(algorithm).items()}
    setting = defaults | dict(query_params)
    return all(setting.get(name) == value for name, value in algorithm.exact.items())
