"""FLANN's randomised k-d forest."""

from annbench import Algorithm, TrainingSet, hookimpl
from annbench_plugins.peers.flann_base import FlannPeer


class FlannKd(FlannPeer):
    """FLANN: randomised k-d trees that share one priority queue."""

    name = "flann-kd"
    fixed = {"algorithm": "kdtree"}
    build_grid = {"trees": (16,)}

    def __init__(self, train: TrainingSet, trees: int = 16) -> None:
        super().__init__(train, trees=trees)


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [FlannKd]
