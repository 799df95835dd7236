"""What decides an index, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from annbench.plugin.protocol import MetricName, Params


@dataclass(frozen=True)
class Spec:
    """An algorithm with its setting. choice.json holds these fields under the same names."""

    algorithm: str
    metric: MetricName = "euclidean"
    build_params: Params = field(default_factory=dict)
    query_params: Params = field(default_factory=dict)
    """Every search uses these, unless it is given others."""
    seed: int = 0
    threads: int = 1
    task: str | None = None
    """What the labels are, for an algorithm that learns from them."""
    plugins: Sequence[str] = ()
    """The single files that define the algorithm or read the data."""
    data: Mapping[str, Any] | None = None
    """The `dataset` that was measured and the options that read it; None for data in memory."""
    chosen: Params = field(default_factory=dict)
    """What the measured build chose by itself."""
