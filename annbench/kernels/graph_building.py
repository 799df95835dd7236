"""Building the graph: near points from a k-means tree, pruned to spread in all directions."""

import math

import numpy as np

from annbench.kernels.compiling import inline, kernel
from annbench.kernels.distances import EUCLIDEAN
from annbench.kernels.graph import Graph
from annbench.kernels.kmeans_tree import KMeansTree, Shape, build_kmeans_tree, route
from annbench.kernels.leaves import batch_size, scan_visits
from annbench.kernels.memory import Array, aligned_zeros, prefetch_row
from annbench.kernels.nodes import Nodes, make_nodes, node_cost
from annbench.kernels.panels import ID, cost_value, pack, padded
from annbench.kernels.shortlist import EMPTY, holds, insert, key_row, make_key, new_shortlists
from annbench.kernels.space import Space
from annbench.kernels.threads import in_slices

_SLACK = 1.25
"""An edge is dropped if a kept neighbour is nearer to its end by this factor, squared distance."""


def build_graph(
    space: Space, codes: Array, penalties: Array, degree: int, seed: int, threads: int
) -> Graph:
    count, plain = len(codes), space._replace(metric=EUCLIDEAN)
    nothing = np.zeros(count)
    shape = Shape(4096, 4, max(64, round(math.sqrt(count) / 2)), spill=True)
    tree = build_kmeans_tree(plain, codes, nothing, shape, seed, threads)
    nodes = make_nodes(plain, codes, nothing, threads)
    # In leaf order, neighbouring points want the same leaves and rows, which stay in the cache.
    slots = tree.leaves.panels.headers[:, ID].ravel()
    order = slots[np.sort(np.unique(slots, return_index=True)[1])]
    order = order[order >= 0]
    checks = max(16 * round(math.sqrt(count)), 8 * degree)
    forward = np.empty((count, degree), np.int32)
    in_slices(
        lambda s: _link(space.in_bytes, tree, nodes, codes, order[s], checks, forward),
        count,
        threads,
        batch_size(tree.leaves, checks),
    )
    starts, sources = _reversed(forward)
    edges = aligned_zeros((count, degree), np.int32)
    in_slices(
        lambda s: _link_back(
            space.in_bytes, nodes, codes, order[s], forward, starts, sources, edges
        ),
        count,
        threads,
    )
    entries = order[:: max(1, round(math.sqrt(count)))]
    return Graph(
        make_nodes(space, codes, penalties, threads),
        edges,
        pack(space, codes, padded(entries), penalties),
    )


@kernel
def _link(
    in_bytes: bool,
    tree: KMeansTree,
    nodes: Nodes,
    codes: Array,
    rows: Array,
    checks: int,
    edges: Array,
) -> None:
    queries = np.empty((len(rows), codes.shape[1]), np.int32)
    for at in range(len(rows)):
        for word in range(codes.shape[1]):
            queries[at, word] = codes[rows[at], word]
    visits = route(in_bytes, tree, queries, checks)
    lists = scan_visits(in_bytes, tree.leaves, queries, visits, 2 * edges.shape[1])
    for at in range(len(rows)):
        _prune(in_bytes, nodes, codes, rows[at], lists[at], edges[rows[at]])


@kernel
def _reversed(edges: Array) -> tuple[Array, Array]:
    """`sources[starts[node]:starts[node + 1]]` have an edge to `node`."""
    starts = np.zeros(len(edges) + 2, np.int64)
    for node in range(len(edges)):
        for target in edges[node]:
            starts[target + 2] += target != node
    for node in range(2, len(starts)):
        starts[node] += starts[node - 1]
    sources = np.empty(starts[-1], np.int32)
    for node in range(len(edges)):
        for target in edges[node]:
            if target != node:
                sources[starts[target + 1]] = node
                starts[target + 1] += 1
    return starts, sources


@kernel
def _link_back(
    in_bytes: bool,
    nodes: Nodes,
    codes: Array,
    rows: Array,
    forward: Array,
    starts: Array,
    sources: Array,
    edges: Array,
) -> None:
    """Give each node its edges in both directions, pruning again where they are too many."""
    degree = edges.shape[1]
    near = new_shortlists(1, 4 * degree)
    for node in rows:
        near.fill(EMPTY)
        for others in (forward[node], sources[starts[node] : starts[node + 1]]):
            for other in others:
                key = make_key(node_cost(in_bytes, nodes, other, codes, node), other)
                if other != node and not holds(near, 0, other):
                    insert(near, 0, key)
        if near[0, degree] < EMPTY:
            _prune(in_bytes, nodes, codes, node, near[0], edges[node])
        else:
            for rank in range(degree):
                edges[node, rank] = key_row(near[0, rank]) if near[0, rank] < EMPTY else node


@inline
def _prune(
    in_bytes: bool, nodes: Nodes, codes: Array, node: int, near: Array, edges: Array
) -> None:
    """Keep, nearest first, each point of `near` to which no kept one is a short cut."""
    for rank in range(len(near)):
        prefetch_row(codes, key_row(near[rank]))
        prefetch_row(nodes.points, key_row(near[rank]))
    kept = 0
    for rank in range(len(near)):
        other = key_row(near[rank])
        if near[rank] >= EMPTY or kept == len(edges):
            break
        if other == node:
            continue
        own = _value(in_bytes, node_cost(in_bytes, nodes, other, codes, other))
        direct = _value(in_bytes, node_cost(in_bytes, nodes, node, codes, other)) - own
        for edge in range(kept):
            detour = _value(in_bytes, node_cost(in_bytes, nodes, edges[edge], codes, other)) - own
            # Of a node's own copies, which no detour beats, a few are enough.
            if _SLACK * detour < direct or (detour <= 0 and 2 * kept >= len(edges)):
                break
        else:
            edges[kept] = other
            kept += 1
    for edge in range(kept, len(edges)):
        edges[edge] = node


@inline
def _value(in_bytes: bool, cost: np.int32) -> float:
    return np.float64(cost) if in_bytes else np.float64(cost_value(cost))
