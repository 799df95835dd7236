"""Whether an algorithm can take some data, and in what form."""

from typing import Any

from annbench._util.arrays import read_only
from annbench._util.machine import free_memory
from annbench.datasets import Dataset
from annbench.plugin.protocol import NARROW, Algorithm, MetricName, Problem, VectorType


def problem_of(data: Dataset, metric: MetricName, k: int, filtered: bool = False) -> Problem:
    rows, dimensions = data.train.shape
    labelled, has_targets = data.task == "classification", data.task == "regression"
    filtered = filtered or data.filter is not None
    return Problem(rows, dimensions, k, metric, labelled, data.vector_type, filtered, has_targets)


def unfit_reason(algorithm: type[Algorithm], problem: Problem) -> str | None:
    if (kind := problem.vector_type) in algorithm.vector_types:
        return None
    if kind not in NARROW or "float32" not in algorithm.vector_types:
        return (
            f"it takes no {kind}{' rows' * (kind != 'bits')}, "
            f"only {', '.join(algorithm.vector_types)}"
        )
    if (size := 4 * problem.rows * problem.dimensions) > free_memory() / 2:
        return f"it takes no {kind} rows, and as float32 they would need {size / 1e9:,.1f} GB"
    return None


def labels_or_targets(values: Any) -> dict[str, Any]:
    """As a field of `TrainingSet`."""
    if values is None:
        return {}
    return {"targets" if values.dtype.kind == "f" else "labels": read_only(values)}


def held_type(algorithm: type[Algorithm], given: VectorType) -> VectorType:
    """Narrow numbers that it does not take are widened."""
    return given if given in algorithm.vector_types else "float32"


def numbered_classes(labels: Any) -> list[str]:
    """The classes of labels that are class numbers already. Targets have none."""
    if labels is None or labels.dtype.kind == "f":
        return []
    return [str(number) for number in range(labels.max() + 1)]
