import math

import pytest

from annbench.reporting.growth import growth_tables
from annbench.reporting.ranking import arenas, points_of


def test_a_forecast_follows_the_measured_growth_and_is_labelled(make_run, tmp_path):
    def costs(rows):
        return 0.1 + 1e-6 * rows * math.log(rows), 1e6 + 100 * rows, 1e8 / rows**0.7

    points = []
    for rows in (10_000, 20_000, 40_000):
        seconds, memory, qps = costs(rows)
        extra = {"build_seconds": seconds, "serving_bytes": memory}
        curves = {"tree": [(0.94, 2 * qps, extra), (0.96, qps / 2, extra)], "weak": [(0.5, 9)]}
        points += points_of(make_run(tmp_path / str(rows), curves, rows=rows, data_hash=str(rows)))
    [table] = growth_tables(arenas(points))
    assert [row[-1].text for row in table.rows] == ["measured"] * 3 + ["forecast"]
    assert [cell.value for cell in table.rows[-1][1:5]] == pytest.approx([400_000, *costs(400_000)])
