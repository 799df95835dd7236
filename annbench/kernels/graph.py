"""A proximity graph over coded points, and its search by a beam."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.compiling import inline, kernel
from annbench.kernels.frontier import Frontier, new_frontier, pop, push
from annbench.kernels.leaves import scan_panels
from annbench.kernels.memory import Array, aligned_zeros, prefetch_row
from annbench.kernels.panels import FAR, Panels, to_point
from annbench.kernels.rerank import Rows, rerank
from annbench.kernels.shortlist import (
    EMPTY,
    cost_to_beat,
    holds,
    insert,
    key_row,
    make_key,
    new_shortlists,
)
from annbench.kernels.simd import (
    LINE,
    dot4,
    float_total,
    from_bits,
    item,
    load,
    multiply_add,
    prefetch,
    sortable,
    splat,
    to_bits,
    total,
)
from annbench.kernels.space import Space, encode_queries
from annbench.kernels.threads import in_slices
from annbench.kernels.tile import GROUP, group_from


class Nodes(NamedTuple):
    """Coded points, one per row of whole cache lines."""

    points: Array
    biases: Array


class Graph(NamedTuple):
    nodes: Nodes
    edges: Array  # (rows, degree) int32; a node's own number fills the unused places
    entries: Panels  # points all over the data, from the nearest of which a search starts


def make_nodes(space: Space, codes: Array, penalties: Array, threads: int) -> Nodes:
    points, biases = aligned_zeros(codes.shape, np.int32), np.empty(len(codes), np.int32)
    in_slices(
        lambda s: _fill(space, codes[s], penalties[s], points[s], biases[s]), len(codes), threads
    )
    return Nodes(points, biases)


@kernel
def _fill(space: Space, codes: Array, penalties: Array, points: Array, biases: Array) -> None:
    for row in range(len(codes)):
        biases[row] = to_point(space, codes[row], penalties[row], points[row])


@inline
def node_cost(in_bytes: bool, nodes: Nodes, row: int, codes: Array, query: int) -> np.int32:
    """What `panels.costs` gives, for one point."""
    words, sums = codes.shape[1], splat(np.int32(0), LINE)
    if in_bytes:
        for word in range(0, words, LINE):
            point = load(nodes.points, row * words + word, LINE)
            sums = dot4(sums, load(codes, query * words + word, LINE), point)
        return np.int32(item(nodes.biases, row) + total(sums))
    for word in range(0, words, LINE):
        point = load(nodes.points, row * words + word, LINE)
        sums = multiply_add(sums, load(codes, query * words + word, LINE), point)
    return np.int32(sortable(to_bits(from_bits(item(nodes.biases, row)) + float_total(sums))))


@kernel
def search_graph(
    space: Space, graph: Graph, rows: Rows, beam: int, candidates: int, queries: Array, out: Array
) -> None:
    codes = encode_queries(space, queries).codes
    count, degree = len(codes), graph.edges.shape[1]
    lists = new_shortlists(count, max(beam, candidates))
    panels = len(graph.entries.points)
    for first in range(0, count, GROUP):
        group, size = group_from(first, count), min(GROUP, count - first)
        scan_panels(space.in_bytes, graph.entries, 0, panels, codes, group, size, lists, False)
    slots = 1024
    while slots < 2 * min(beam * degree, len(graph.edges)):
        slots *= 2
    frontier = new_frontier(slots + lists.shape[1])
    seen, fresh = np.empty(slots, np.int32), np.empty(degree + 1, np.int32)
    for query in range(count):
        _walk(space.in_bytes, graph, codes, query, beam, lists, frontier, seen, fresh)
    rerank(rows, queries, lists, candidates, out)


@inline
def _walk(
    in_bytes: bool,
    graph: Graph,
    codes: Array,
    query: int,
    beam: int,
    lists: Array,
    frontier: Frontier,
    seen: Array,
    fresh: Array,
) -> None:
    """Follow the edges of the cheapest open node until it is not among the `beam` best.

    `seen` is a hash table that forgets on a collision, which costs a repeated distance at worst.
    """
    nodes, edges, last_slot, pushes = graph.nodes, graph.edges, len(seen) - 1, 0
    for slot in range(len(seen)):
        seen[slot] = -1
    for rank in range(beam):
        key = lists[query, rank]
        if key < EMPTY:
            seen[key_row(key) & last_slot] = key_row(key)
            pushes = push(frontier, pushes, np.int32(key >> 32), key_row(key))
    while True:
        cost, node = pop(frontier, pushes)
        if cost >= FAR or cost > lists[query, beam - 1] >> 32:
            return
        count = 0
        for edge in range(edges.shape[1]):
            row = item(edges, node * edges.shape[1] + edge)
            fresh[count] = row
            count += item(seen, row & last_slot) != row
            seen[row & last_slot] = row
        for at in range(count):
            prefetch_row(nodes.points, item(fresh, at))
            prefetch(nodes.biases, item(fresh, at))
        for at in range(count):
            row = item(fresh, at)
            cost = node_cost(in_bytes, nodes, row, codes, query)
            if cost < cost_to_beat(lists, query) and not holds(lists, query, make_key(cost, row)):
                insert(lists, query, make_key(cost, row))
                if pushes < len(frontier.costs):
                    pushes = push(frontier, pushes, cost, row)
                    prefetch_row(edges, row)
