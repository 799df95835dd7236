"""What the two exact k-d tree adapters share."""

from typing import Any

from numpy.typing import NDArray

from annbench import Ids, Problem
from annbench.plugin.protocol import Params
from annbench_plugins.peers.common import Peer, base_line, widened

MOST_DIMENSIONS = 32


class KdTreePeer(Peer):
    """An exact k-d tree."""

    metrics = ("euclidean", "cosine")
    thread_safe = True
    exact = {"eps": 0}
    build_grid = {"leafsize": (16, 32)}

    @classmethod
    def skip_reason(cls, problem: Problem) -> str | None:
        # A small set is scanned in moments whatever its dimensions.
        if problem.dimensions > MOST_DIMENSIONS and problem.rows * problem.dimensions > 2_000_000:
            return f"an exact k-d tree scans most points above {MOST_DIMENSIONS} dimensions"
        return None


def found_ids(ids: NDArray[Any], rows: int, k: int) -> Ids:
    """Both libraries drop an axis at k = 1 and mark "none" with an id past the last row."""
    return widened(ids.reshape(-1, k)[:, :rows], k)


def tree_calls(problem: Problem, params: Params, module: str, tree: str) -> str:
    """Unit rows lie at distances that rank as cosine does, whatever the query's length."""
    search = (
        f"_, rows = {tree}(base, {params['leafsize']}).query(queries, {problem.k}, "
        f"eps={params['eps']})"
    )
    return "\n".join([f"from {module} import {tree}", base_line(problem), search])
