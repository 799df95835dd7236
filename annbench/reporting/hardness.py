"""How hard the data is, and whom that costs, from the stored truth."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annbench.datasets import metric_named
from annbench.reporting.ranking import Arena
from annbench.reporting.sections import Cell, TextTable, figure
from annbench.reporting.words import number, score

LEAST_K, LEAST_QUERIES = 5, 50


def hardness_tables(arena: Arena) -> Iterator[TextTable]:
    metric, results = arena.scenario.metric, arena.points[0].results
    references = results.references.get(metric, [])
    if not references or references[0].typical is None or not metric_named(metric).is_distance:
        return

    def lengths(distances: Any) -> NDArray[Any]:
        return (
            np.sqrt(2 * np.maximum(distances, 0)) if metric == "cosine" else np.asarray(distances)
        )

    near = lengths(np.concatenate([each.distances for each in references]))
    with np.errstate(all="ignore"):
        contrast = lengths(np.concatenate([each.typical for each in references])) / near[:, -1]
        # The maximum-likelihood estimate of Levina and Bickel (2004).
        dimension = (
            -1 / np.log(near[:, :-1] / near[:, -1:]).mean(axis=1)
            if near.shape[1] >= LEAST_K
            else np.empty(0)
        )
        spacing = references[0].spacing
        unlike = (
            np.empty(0)
            if spacing is None
            else np.divide(*np.median(lengths(spacing), axis=1, keepdims=True))
        )
    figures = {
        "intrinsic dimension": (
            dimension,
            f"Around a query, of {arena.scenario.dimensions:,} stored. Higher is harder.",
        ),
        "relative contrast": (
            contrast,
            "A typical row's distance over the k-th neighbour's. Near 1 is hard.",
        ),
        "queries unlike the rows": (
            unlike,
            "A query's distance to the rows over a row's. At 1 they are alike.",
        ),
    }
    rows = [
        [Cell(name), figure(float(np.median(usable)), number), Cell(meaning)]
        for name, (values, meaning) in figures.items()
        if len(usable := values[np.isfinite(values) & (values > 0)])
    ]
    if rows:
        yield TextTable(["figure", "median", "meaning"], rows, f"The queries of {arena.name}")
    order, rows = np.flatnonzero(np.isfinite(near[:, -1])), []
    order = order[np.argsort(-np.nan_to_num(contrast[order], nan=1))]
    for point in arena.headlines() if len(order) >= LEAST_QUERIES else ():
        if (
            point.row.metric == metric
            and not point.row.learns_metric
            and np.asarray(point.row.hits).size == len(near)
        ):
            tenths = np.array_split(np.asarray(point.row.hits)[order] / near.shape[1], 10)
            recalls = tenths[0].mean(), point.recall, tenths[-1].mean()
            rows.append([Cell(point.series), *(figure(float(each), score) for each in recalls)])
    if rows:
        caption = (
            "Recall on the tenth of the queries with the most contrast, on all, "
            "and on the tenth with the least."
        )
        yield TextTable(["algorithm", "easiest", "all", "hardest"], rows, caption)
