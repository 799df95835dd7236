"""FLANN's priority-search k-means tree."""

from annbench import Algorithm, TrainingSet, hookimpl
from annbench_plugins.peers.flann_base import FlannPeer


class FlannKmeans(FlannPeer):
    """FLANN: a tree of k-means clusters, searched nearest centre first."""

    name = "flann-kmeans"
    fixed = {"algorithm": "kmeans", "cb_index": 0.2}  # as in C++; the Python wrapper has 0.5
    build_grid = {"branching": (32,), "iterations": (7,)}

    def __init__(self, train: TrainingSet, branching: int = 32, iterations: int = 7) -> None:
        super().__init__(train, branching=branching, iterations=iterations)


@hookimpl
def annbench_algorithms() -> list[type[Algorithm]]:
    return [FlannKmeans]
