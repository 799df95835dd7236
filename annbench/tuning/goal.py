"""What the user asks of a setting."""

from dataclasses import dataclass
from typing import Literal, Self

from annbench.options import DEFAULT_RECALL, TuneOptions


@dataclass(frozen=True)
class Goal:
    score: Literal["recall", "accuracy"]
    target: float
    objective: Literal["throughput", "latency"]
    budget: float
    """Seconds of wall time for everything but compiling."""
    max_build_seconds: float | None
    max_index_bytes: int | None
    max_p99_ms: float | None = None
    clients: int | None = None

    @classmethod
    def of(cls, options: TuneOptions) -> Self:
        return cls(
            "recall" if options.accuracy is None else "accuracy",
            options.accuracy or options.recall or DEFAULT_RECALL,
            "latency" if options.objective == "latency" else "throughput",
            options.budget,
            options.max_build_seconds,
            options.max_index_size,
            options.max_p99,
            options.clients,
        )

    @property
    def counts_calls(self) -> bool:
        """What matters is the time of one query per call."""
        return self.objective == "latency" or bool(self.clients)

    def __str__(self) -> str:
        return f"{self.score} {self.target:g}"

    def met_by(self, score: float) -> bool:
        return score >= self.target - 1e-12  # a mean is rounded
