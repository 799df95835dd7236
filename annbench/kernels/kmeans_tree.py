"""A tree made by recursive k-means, and the routing of queries to its leaves."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from annbench.kernels.batches import Handle
from annbench.kernels.compiling import inline, kernel, stage
from annbench.kernels.frontier import Frontier, new_frontier, pop, push_panel
from annbench.kernels.kmeans import learn_centres, nearest_centres, second_centres
from annbench.kernels.leaves import Leaves, make_leaves, new_visits, scan_visits
from annbench.kernels.memory import Array
from annbench.kernels.panels import FAR, ID, Panels, costs, pack, padded
from annbench.kernels.rerank import rerank
from annbench.kernels.simd import WIDTH, load, store
from annbench.kernels.space import Space, encode_queries
from annbench.kernels.tile import GROUP, group_from

_OVERSIZE = 4
"""A cluster of more than this many times the wanted size of a leaf is split again."""


class KMeansTree(NamedTuple):
    centres: Panels  # the id of a centre is its node, or ~leaf
    starts: Array  # (nodes + 1,) each node's first panel of centres; the root is node 0
    leaves: Leaves


class Shape(NamedTuple):
    branching: int
    iterations: int
    leaf_size: int
    spill: bool  # each point also lies in a second leaf of the same parent


def build_kmeans_tree(
    space: Space, codes: Array, penalties: Array, shape: Shape, seed: int, threads: int
) -> KMeansTree:
    random = np.random.default_rng(seed)
    # A node's own points shape it. Its guests, the second copies, just follow them down.
    waiting = deque([(np.arange(len(codes)), np.arange(0))])
    leaves: list[Array] = []
    centres: list[Array] = []
    children = []
    while waiting:
        own, guests = waiting.popleft()
        node_centres, clusters = _split(space, codes, own, guests, shape, random, threads)
        ids = []
        for members, visitors in clusters:
            if len(members) > _OVERSIZE * shape.leaf_size and len(clusters) > 1:
                waiting.append((members, visitors))
                ids.append(len(centres) + len(waiting))
            else:
                ids.append(~len(leaves))
                leaves.append(np.concatenate([members, visitors]))
        centres.append(node_centres)
        children.append(ids)
    firsts = np.cumsum([0] + [len(ids) for ids in children])
    slots = [padded(np.arange(a, b)) for a, b in pairwise(firsts)]
    panels = pack(space, np.concatenate(centres), np.concatenate(slots))
    panels.headers[:, ID] = np.concatenate(children)[panels.headers[:, ID]]
    starts = np.cumsum([0] + [len(node) // WIDTH for node in slots])
    rows, sizes = np.concatenate(leaves), np.array([len(leaf) for leaf in leaves])
    return KMeansTree(panels, starts, make_leaves(space, codes, rows, sizes, penalties, threads))


def _split(
    space: Space,
    codes: Array,
    own: Array,
    guests: Array,
    shape: Shape,
    random: np.random.Generator,
    threads: int,
) -> tuple[Array, list[tuple[Array, Array]]]:
    """A node's centres, and each one's own points and guests."""
    points = codes if len(own) == len(codes) else codes[own]
    wanted = -(-len(own) // shape.leaf_size)
    count = min(shape.branching, wanted)
    if count == 1:
        return points[:1], [(own, guests)]
    centres = learn_centres(space, points, count, shape.iterations, random, threads)
    nearest = nearest_centres(space, centres, points, threads)
    hosts = nearest_centres(space, centres, codes[guests], threads)[:, 0]
    if shape.spill and len(own) == len(codes):
        guests, hosts = own, second_centres(space, centres, points, nearest, threads)
    clusters = list(zip(_by(own, nearest[:, 0], count), _by(guests, hosts, count), strict=True))
    kept = [centre for centre, (members, _) in enumerate(clusters) if len(members)]
    return centres[kept], [clusters[centre] for centre in kept]


def _by(rows: Array, labels: Array, count: int) -> list[Array]:
    order = np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(rows[order], np.cumsum(np.bincount(labels, minlength=count))[:-1])


@kernel
def search_kmeans_tree(
    handle: Handle, queries: Array, out: Array, checks: int, candidates: int
) -> None:
    space, tree, rows = handle.index
    codes = encode_queries(space, queries).codes
    visits = route(space.in_bytes, tree, codes, checks)
    lists = scan_visits(space.in_bytes, tree.leaves, codes, visits, candidates)
    rerank(rows, queries, lists, candidates, out)


@stage
def route(in_bytes: bool, tree: KMeansTree, codes: Array, checks: int) -> Array:
    """Each query's leaves, nearest centre first, until they hold `checks` points."""
    visits = new_visits(tree.leaves, len(codes), checks)
    frontier = new_frontier(len(tree.centres.points) * WIDTH)
    root_costs = np.empty((GROUP, tree.starts[1] * WIDTH), np.int32)
    _route(in_bytes, tree, codes, checks, frontier, root_costs, visits)
    return visits


@inline
def _route(
    in_bytes: bool,
    tree: KMeansTree,
    codes: Array,
    checks: int,
    frontier: Frontier,
    root_costs: Array,
    visits: Array,
) -> None:
    centres, root_size = tree.centres, root_costs.shape[1]
    for query in range(len(codes)):
        if query % GROUP == 0:  # every query opens the root, so four do it at once
            for panel in range(tree.starts[1]):
                tile = costs(in_bytes, centres, panel, codes, group_from(query, len(codes)))
                for member in range(GROUP):
                    store(root_costs, member * root_size + panel * WIDTH, tile[member])
        node = pushes = rank = checked = 0
        while checked < checks:
            if node < 0:
                visits[query, rank] = ~node
                rank += 1
                checked += tree.leaves.sizes[~node]
            else:
                for panel in range(tree.starts[node], tree.starts[node + 1]):
                    if node == 0:
                        offers = load(root_costs, query % GROUP * root_size + panel * WIDTH, WIDTH)
                    else:
                        offers = costs(
                            in_bytes, centres, panel, codes, group_from(query, query + 1)
                        )[0]
                    children = load(centres.headers, (2 * panel + ID) * WIDTH, WIDTH)
                    pushes = push_panel(frontier, pushes, offers, children)
            cost, node = pop(frontier, pushes)
            if cost >= FAR:
                break
