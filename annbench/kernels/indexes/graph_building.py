"""Building the graph: near points from a k-means tree, pruned to spread in all directions."""

import math

import numpy as np

from annbench.kernels.codecs.blocks import pack, padded
from annbench.kernels.codecs.codec import ID, Codec, CodedRows
from annbench.kernels.codecs.rows import make_coded_rows
from annbench.kernels.distances import EUCLIDEAN
from annbench.kernels.indexes.graph import ProximityGraph
from annbench.kernels.indexes.kmeans_tree import ClusterTree, Shape, build_kmeans_tree, route
from annbench.kernels.search.candidates import (
    EMPTY,
    holds,
    insert,
    key_row,
    make_key,
    new_candidates,
)
from annbench.kernels.search.leaves import batch_size, scan_visits
from annbench.kernels.simd.compiling import inline, kernel
from annbench.kernels.simd.memory import Array, aligned_zeros, prefetch_row
from annbench.kernels.simd.threads import in_slices

_SLACK = 1.25
"""An edge is dropped if a kept neighbour is nearer to its end by this factor, squared distance."""


def build_graph(
    codec: Codec, codes: Array, corrections: Array, degree: int, seed: int, threads: int
) -> ProximityGraph:
    count, plain = len(codes), codec._replace(metric=EUCLIDEAN)
    nothing = np.zeros(count)
    shape = Shape(4096, 4, max(64, round(math.sqrt(count) / 2)), spill=True)
    tree = build_kmeans_tree(plain, codes, nothing, shape, seed, threads)
    nodes = make_coded_rows(plain, codes, nothing, threads)
    # In leaf order, neighbouring points want the same leaves and rows, which stay in the cache.
    slots = tree.leaves.blocks.headers[:, ID].ravel()
    order = slots[np.sort(np.unique(slots, return_index=True)[1])]
    order = order[order >= 0]
    checks = max(16 * round(math.sqrt(count)), 8 * degree)
    forward = np.empty((count, degree), np.int32)
    in_slices(
        lambda s: _link(codec, tree, nodes, codes, order[s], checks, forward),
        count,
        threads,
        batch_size(tree.leaves, checks),
    )
    starts, sources = _reversed(forward)
    edges = aligned_zeros((count, degree), np.int32)
    in_slices(
        lambda s: _link_back(codec, nodes, codes, order[s], forward, starts, sources, edges),
        count,
        threads,
    )
    entries = order[:: max(1, round(math.sqrt(count)))]
    return ProximityGraph(
        make_coded_rows(codec, codes, corrections, threads),
        edges,
        pack(codec, codes, padded(entries), corrections),
    )


@kernel
def _link(
    codec: Codec,
    tree: ClusterTree,
    nodes: CodedRows,
    codes: Array,
    rows: Array,
    checks: int,
    edges: Array,
) -> None:
    queries = np.empty((len(rows), codes.shape[1]), np.int32)
    for at in range(len(rows)):
        for word in range(codes.shape[1]):
            queries[at, word] = codes[rows[at], word]
    visits = route(codec, tree, queries, checks)
    lists = scan_visits(codec, tree.leaves, queries, visits, 2 * edges.shape[1])
    for at in range(len(rows)):
        _prune(codec, nodes, codes, rows[at], lists[at], edges[rows[at]])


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
    codec: Codec,
    nodes: CodedRows,
    codes: Array,
    rows: Array,
    forward: Array,
    starts: Array,
    sources: Array,
    edges: Array,
) -> None:
    """Give each node its edges in both directions, pruning again where they are too many."""
    degree = edges.shape[1]
    near = new_candidates(1, 4 * degree)
    for node in rows:
        near.fill(EMPTY)
        for others in (forward[node], sources[starts[node] : starts[node + 1]]):
            for other in others:
                key = make_key(codec.score_row(nodes, other, codes, node), other)
                if other != node and not holds(near, 0, other):
                    insert(near, 0, key)
        if near[0, degree] < EMPTY:
            _prune(codec, nodes, codes, node, near[0], edges[node])
        else:
            for rank in range(degree):
                edges[node, rank] = key_row(near[0, rank]) if near[0, rank] < EMPTY else node


@inline
def _prune(
    codec: Codec, nodes: CodedRows, codes: Array, node: int, near: Array, edges: Array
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
        own = codec.value_of(codec.score_row(nodes, other, codes, other))
        direct = codec.value_of(codec.score_row(nodes, node, codes, other)) - own
        for edge in range(kept):
            detour = codec.value_of(codec.score_row(nodes, edges[edge], codes, other)) - own
            # Of a node's own copies, which no detour beats, a few are enough.
            if _SLACK * detour < direct or (detour <= 0 and 2 * kept >= len(edges)):
                break
        else:
            edges[kept] = other
            kept += 1
    for edge in range(kept, len(edges)):
        edges[edge] = node
