"""A base class that stands in for `BaseANN`, so that ann-benchmarks wrappers run as plugins."""

from collections.abc import Callable, Collection
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from annbench._util.arrays import Ids, Vectors
from annbench._util.signatures import signature_of
from annbench._util.threads import each
from annbench.plugin.protocol import Algorithm, Grid, Params, TrainingSet

_SUPPLIED: dict[str, Callable[[TrainingSet], Any]] = {
    "metric": lambda train: "angular" if train.metric == "cosine" else train.metric,
    "dimension": lambda train: train.vectors.shape[1],
    "dim": lambda train: train.vectors.shape[1],
}


class AnnBenchmarksAlgorithm(Algorithm):
    """Derive a wrapper from this in place of `BaseANN`, and give it grids for its `config.yml`.

    The build grid feeds the wrapper's constructor, and the query grid `set_query_arguments`.
    """

    repeatable = False  # that interface passes no seed
    res: Any
    __fitted = False

    def __init__(self) -> None:
        pass

    def __init_subclass__(cls) -> None:
        """Put the protocol's two signatures around the wrapper's own."""
        super().__init_subclass__()
        construct = getattr(cls.__init__, "constructor", cls.__init__)
        building = _Arguments(construct, cls.build_grid, supplied=_SUPPLIED)
        querying = _Arguments(cls.set_query_arguments, cls.query_grid)

        def build(self: AnnBenchmarksAlgorithm, /, *given: Any, **params: Any) -> None:
            if not given or not isinstance(train := given[0], TrainingSet):
                construct(self, *given, **params)  # a derived wrapper's `super().__init__`
                return
            self.__threads, self.__query_params = train.threads, None
            supplied = {name: _SUPPLIED[name](train) for name in building.supplied}
            construct(self, **supplied, **building.for_wrapper(params))
            self.fit(train.vectors.copy())  # many wrappers normalise in place
            self.__fitted = True

        def search(self: AnnBenchmarksAlgorithm, queries: Vectors, k: int, **params: Any) -> Ids:
            if params != self.__query_params:
                self.set_query_arguments(**querying.for_wrapper(params))
                self.__query_params = params
            return self.__answer(queries.copy(), k)

        vars(build).update(constructor=construct, __signature__=building.signature("train"))
        vars(search).update(__signature__=querying.signature("queries", "k"))
        cls.__init__, cls.search = build, search  # type: ignore[assignment, method-assign]
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    __threads: int
    __query_params: Params | None

    def __answer(self: Any, queries: Vectors, k: int) -> Ids:
        if len(queries) == 1:
            answers = [self.query(queries[0], k)]
        else:
            self.batch_query(queries, k)
            answers = self.get_batch_results()
        ids = np.full((len(queries), k), -1, dtype=np.int64)
        for row, answer in zip(ids, answers, strict=True):
            found = np.ravel(answer)[:k]
            row[: len(found)] = found
        return ids

    def close(self) -> None:
        if self.__fitted:
            self.__fitted = False
            self.done()

    __del__ = close

    def fit(self, X: Vectors) -> None:
        raise NotImplementedError(f"{type(self).__name__} needs a method fit(X)")

    def set_query_arguments(self) -> None:
        """A wrapper with a query grid overrides this."""

    def query(self: Any, q: Vectors, n: int) -> Any:
        """A wrapper overrides this, or else has the three methods of a prepared query."""
        self.prepare_query(q, n)
        self.run_prepared_query()
        return self.get_prepared_query_results()

    def batch_query(self: Any, X: Vectors, n: int) -> None:
        if hasattr(self, "prepare_batch_query"):
            self.prepare_batch_query(X, n)
            self.run_batch_query()
        elif self.__threads == 1 or hasattr(self, "prepare_query"):  # that one keeps state
            self.res = [self.query(query, n) for query in X]
        else:
            self.res = each(lambda query: self.query(query, n), X, self.__threads)

    def get_batch_results(self) -> Any:
        return self.res

    def done(self) -> None:
        """Called when the index is closed or dropped."""


class _Arguments:
    """How a grid's parameters reach one method of a wrapper.

    They go by name. If the grid has names that the method lacks, and the method has just one
    argument left without a value, they go to it as a dict, as `arg_groups` in `config.yml` do.
    """

    def __init__(self, method: Callable[..., Any], grid: Grid, supplied: Collection[str] = ()):
        arguments = list(signature_of(method).parameters.values())[1:]
        named = {
            argument.name: argument.default
            for argument in arguments
            if argument.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        }
        self.supplied = [name for name in named if name in supplied]
        own = {name: default for name, default in named.items() if name not in supplied}
        unfilled = [name for name in own if own[name] is Parameter.empty and name not in grid]
        others = [name for name in grid if name not in named]
        self._bundle = unfilled[0] if others and len(unfilled) == 1 else None
        takes_any = any(argument.kind is Parameter.VAR_KEYWORD for argument in arguments)
        self._bundled = others if self._bundle else []
        if self._bundle or takes_any:
            own |= dict.fromkeys(others, Parameter.empty)
        self._defaults = {
            name: grid[name][0] if default is Parameter.empty and grid.get(name) else default
            for name, default in own.items()
            if name != self._bundle
        }

    def for_wrapper(self, params: Params) -> dict[str, Any]:
        arguments = {
            name: value
            for name, value in {**self._defaults, **params}.items()
            if value is not Parameter.empty
        }
        if self._bundle:
            arguments[self._bundle] = {name: arguments.pop(name) for name in self._bundled}
        return arguments

    def signature(self, *leading: str) -> Signature:
        return Signature(
            [Parameter(name, Parameter.POSITIONAL_ONLY) for name in ("self", *leading)]
            + [
                Parameter(name, Parameter.KEYWORD_ONLY, default=default)
                for name, default in self._defaults.items()
            ]
        )
