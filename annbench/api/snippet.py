"""The spec that a tuning chose, and the Python with which it ends."""

from pathlib import Path

from annbench._util.python_text import call, is_name, literal
from annbench._util.terminal import printable
from annbench.api.specs import absolute, source_of
from annbench.datasets import Dataset
from annbench.index import Spec
from annbench.index.fitting import problem_of
from annbench.options import Options
from annbench.plugin import grids
from annbench.plugin.registry import Registered, Registry
from annbench.reporting.code import index_code, loading_lines, own_calls_code, program
from annbench.tuning.models import Model
from annbench.tuning.outcome import Finalist


def spec_of(
    options: Options, data: Dataset, registry: Registry, entry: Registered, choice: Finalist
) -> Spec:
    return Spec(
        choice.algorithm,
        choice.metric,
        choice.build_params,
        choice.query_params,
        options.seed,
        options.threads,
        task=data.task if entry.may_need_labels else None,
        plugins=[absolute(entry.plugin.path)] if entry.plugin and entry.plugin.path else [],
        data=source_of(options, data, registry),
        chosen=choice.chosen,
    )


def snippet(
    options: Options, data: Dataset, entry: Registered, choice: Finalist, spec: Spec, path: Path
) -> str:
    """`path` is where the spec will be written."""
    kind = entry.algorithm
    first_line = f"spec = annbench.load_spec({literal(absolute(path))})"
    if not entry.plugin and is_name(kind.__name__):
        first_line += f"  # define the class {kind.__name__} first"
    code = index_code(first_line, spec, options.k, bool(options.filter), options.standardize)
    parameters = grids.build_parameters(kind) | grids.query_parameters(kind)
    params = {name: parameter.default for name, parameter in parameters.items()}
    params |= choice.build_params | choice.chosen | choice.query_params
    calls = kind.own_calls(problem_of(data, choice.metric, options.k), params).strip()
    return code + own_calls_code(calls, spec, bool(data.filter)) if calls else code


def pipeline_snippet(options: Options, data: Dataset, registry: Registry, model: Model) -> str:
    estimator = "KNeighborsRegressor" if data.task == "regression" else "KNeighborsClassifier"
    imports = [
        f"from annbench.estimators import {estimator}  # or from sklearn.neighbors",
        "from sklearn.pipeline import make_pipeline",
    ]
    params = {"n_neighbors": model.k, "metric": model.metric, "weights": model.vote}
    steps = [call(estimator, [], params)]
    if model.standardized:
        imports.append("from sklearn.preprocessing import StandardScaler")
        steps.insert(0, "StandardScaler()")
    loading = loading_lines(source_of(options, data, registry), bool(data.classes))
    loading += [f"# {printable(note)}" for note in data.notes if note.startswith("Columns used")]
    if data.shift is not None:
        change = "standardized" if options.standardize else "centred"
        loading.append(f"# These are {change}. For your own: queries = data.prepare(yours)")
    fitting = [call("model = make_pipeline", steps, {}), "model.fit(vectors, labels)"]
    return program(imports, loading, fitting)
