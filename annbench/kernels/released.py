"""Indexes that 0.1.0 pickled. Each is built again from the rows and the shape that it holds."""

from typing import Any, NamedTuple

from annbench.plugin.protocol import METRICS, MetricName, TrainingSet


class Fields(tuple[Any, ...]):
    """Stands for any of that release's named tuples."""

    def __new__(cls, *fields: Any) -> Fields:
        return super().__new__(cls, fields)


class Holder:
    """Stands for its `Ranking`, and for the `Searcher` that `_restore` made."""

    searcher: Holder

    def __init__(self, index: Any, dimensions: int, threads: int, width: int) -> None:
        self.index, self.threads = index, threads


class Released(NamedTuple):
    train: TrainingSet
    structure: Any
    copied_rows: bool

    def build_params(self, algorithm: str) -> dict[str, Any]:
        """Those that give the same shape."""
        structure, copy = self.structure, {"copy_rows": self.copied_rows}
        if algorithm == "graph":
            return copy | {"degree": structure[1].shape[1]}
        _, _, sizes, _, copies = structure[2]
        if algorithm == "kmeans-tree":
            return copy | {
                "leaf_size": -(-len(self.train.vectors) // len(sizes)),
                "spill": copies > 1,
            }
        leaves = {"leaf_size": int(sizes.max())}
        return leaves if algorithm == "kd-tree" else copy | leaves | {"trees": len(structure[1])}


def released_index(state: dict[str, Any]) -> Released | None:
    """What is in the pickled attributes of an index, if they are that release's."""
    if isinstance(held := state.get("_searcher"), Holder):
        (vectors, coarse, *_), structure, *_ = held.index
        metric, copied = coarse[0][0], False
    elif "_ranking" in state:
        _, structure, (metric, vectors, _, _, narrow, wide, _) = (
            held := state["_ranking"].searcher
        ).index
        copied = bool(len(narrow) or len(wide))
    else:
        return None
    name: MetricName = METRICS[metric]
    return Released(TrainingSet(vectors, metric=name, threads=held.threads), structure, copied)
