"""The Python with which a tuning ends."""

from typing import Any

from annbench._util.python_text import call, is_name, literal
from annbench.api.loading_code import absolute, loading_lines
from annbench.datasets import Dataset
from annbench.options import Options
from annbench.plugin import grids
from annbench.plugin.registry import Registered, Registry
from annbench.reporting.code import index_lines, program
from annbench.serving.fitting import problem_of
from annbench.tuning.models import Model
from annbench.tuning.outcome import Finalist


def snippet(
    options: Options, data: Dataset, registry: Registry, entry: Registered, choice: Finalist
) -> str:
    keywords: dict[str, Any] = {
        "metric": choice.metric,
        "seed": options.seed,
        "threads": options.threads,
    }
    if entry.plugin and entry.plugin.path:
        keywords["plugins"] = absolute(entry.plugin.path)
    kind = entry.algorithm
    if labelled := bool(data.task and entry.may_need_labels):
        keywords["task"] = data.task
    name = kind.__name__ if not entry.plugin and is_name(kind.__name__) else literal(entry.name)
    own = index_lines(
        name,
        options.k,
        keywords,
        choice.build_params,
        choice.query_params,
        labelled,
        bool(options.filter),
    )
    defaults = {
        n: p.default
        for n, p in (grids.build_parameters(kind) | grids.query_parameters(kind)).items()
    }
    params = defaults | choice.build_params | choice.chosen | choice.query_params
    library = kind.own_calls(problem_of(data, choice.metric, options.k), params).strip()
    alone = [
        "# The same with the library alone, which answers in row numbers"
        + " and here has no filter" * bool(data.filter),
        library,
    ]
    return program(loading_lines(options, data, registry), own, alone * bool(library))


def pipeline_snippet(options: Options, data: Dataset, registry: Registry, model: Model) -> str:
    estimator = "KNeighborsRegressor" if data.task == "regression" else "KNeighborsClassifier"
    imports = [
        f"from annbench.estimators import {estimator}  # or from sklearn.neighbors",
        "from sklearn.pipeline import make_pipeline",
    ]
    imports += ["from sklearn.preprocessing import StandardScaler"] * model.standardized
    last = call(
        estimator, [], {"n_neighbors": model.k, "metric": model.metric, "weights": model.vote}
    )
    steps = [*["StandardScaler()"] * model.standardized, last]
    fitting = [call("model = make_pipeline", steps, {}), "model.fit(vectors, labels)"]
    return program(imports, loading_lines(options, data, registry, for_index=False), fitting)
