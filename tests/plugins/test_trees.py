"""Each tree is what its name says."""

import numpy as np
from scipy.spatial.distance import cdist

import annbench

RANDOM = np.random.default_rng(0)
SPREADS = np.arange(1, 97, dtype=np.float32) ** 0.5  # so that the codes drop some axes
ROWS, QUERIES = np.split(RANDOM.normal(size=(6600, 96)).astype(np.float32) / SPREADS, [6500])


def test_the_forest_has_several_trees_that_differ():
    _, forest, _ = annbench.build("kd-forest", ROWS).algorithm._index.searcher.index
    trees = np.split(forest.nodes["axis"], len(forest.roots))
    assert len({tuple(axes[:-1]) for axes in trees}) == len(trees) == 4


def test_the_tree_with_checks_is_the_forest_of_one_tree_and_without_is_exact():
    tree = annbench.build("kd-tree", ROWS)
    forest = annbench.build("kd-forest", ROWS, trees=1)
    nearest = cdist(QUERIES, ROWS).argsort()[:, :10]
    found = tree.search(QUERIES, 10, checks=256)
    assert found.tolist() == forest.search(QUERIES, 10, checks=256).tolist() != nearest.tolist()
    assert tree.search(QUERIES, 10).tolist() == nearest.tolist()
