"""A proximity graph over coded points, and its search by a beam."""

from typing import NamedTuple

import numpy as np

from annbench.kernels.batches import Handle
from annbench.kernels.compiling import inline, kernel
from annbench.kernels.frontier import Frontier, new_frontier, pop, push
from annbench.kernels.leaves import scan_all
from annbench.kernels.memory import Array, prefetch_row
from annbench.kernels.nodes import Nodes, node_cost, prefetch_node
from annbench.kernels.panels import FAR, Panels
from annbench.kernels.rerank import rerank
from annbench.kernels.shortlist import (
    EMPTY,
    cost_to_beat,
    holds,
    insert,
    key_row,
    make_key,
    new_shortlists,
)
from annbench.kernels.simd import item
from annbench.kernels.space import encode_queries

_OPENED = 2
"""Nodes opened at once, so that their waits for memory overlap."""


class Graph(NamedTuple):
    nodes: Nodes
    edges: Array  # (rows, degree) int32; a node's own number fills the unused places
    entries: Panels  # points all over the data, from the nearest of which a search starts


@kernel
def search_graph(handle: Handle, queries: Array, out: Array, beam: int, candidates: int) -> None:
    space, graph, rows = handle.index
    codes = encode_queries(space, queries).codes
    count, degree = len(codes), graph.edges.shape[1]
    lists = new_shortlists(count, max(beam, candidates))
    scan_all(space.in_bytes, graph.entries, codes, lists)
    slots = 1024
    while slots < 2 * min(beam * degree, len(graph.edges)):
        slots *= 2
    frontier = new_frontier(slots + lists.shape[1])
    seen, fresh = np.empty(slots, np.int32), np.empty(_OPENED * degree + 1, np.int32)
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
        count = opened = 0
        while opened < _OPENED:
            cost, node = pop(frontier, pushes)
            if cost >= FAR or cost > lists[query, beam - 1] >> 32:
                break
            opened += 1
            for edge in range(edges.shape[1]):
                row = item(edges, node * edges.shape[1] + edge)
                fresh[count] = row
                count += item(seen, row & last_slot) != row
                seen[row & last_slot] = row
        if opened == 0:
            return
        for at in range(count):
            prefetch_node(nodes, item(fresh, at))
        for at in range(count):
            row = item(fresh, at)
            cost = node_cost(in_bytes, nodes, row, codes, query)
            if cost < cost_to_beat(lists, query) and not holds(lists, query, row):
                insert(lists, query, make_key(cost, row))
                if pushes < len(frontier.costs):
                    pushes = push(frontier, pushes, cost, row)
                    prefetch_row(edges, row)
