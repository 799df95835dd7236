import numpy as np
import pytest

from annbench_plugins.peers.preparation import fits_16_bits, leading_dimensions, unit_rows

NORMAL = np.random.default_rng(0).standard_normal((1000, 256)).astype(np.float32)


@pytest.mark.parametrize("scale", [1, 1e30, 1e-30])
def test_unit_rows_at_any_scale(scale):
    rows = unit_rows(np.array([[3, 4], [0, 0]], np.float32) * np.float32(scale))
    np.testing.assert_allclose(rows, [[0.6, 0.8], [0, 0]], rtol=1e-6)
    assert rows.dtype == np.float32


@pytest.mark.parametrize(
    ("vectors", "fits"),
    [
        (NORMAL, True),
        (np.round(128 + 20 * NORMAL), True),
        (NORMAL * 1e5, False),
        (NORMAL * 1e-7, False),
        (NORMAL + 1000, False),
        (NORMAL[:, :2], False),
    ],
    ids=["normal", "bytes", "overflow", "underflow", "offset", "dense-plane"],
)
def test_float16_only_where_it_is_precise_enough(vectors, fits):
    assert fits_16_bits(vectors) is fits


def test_projects_only_where_few_components_hold_the_variance():
    low_rank = NORMAL * np.where(np.arange(256) < 90, 1, 0.01).astype(np.float32)
    assert leading_dimensions(low_rank + 50, 0.92) == 96
    assert leading_dimensions(NORMAL, 0.92) is None


def test_outliers_do_not_pass_for_low_rank():
    vectors = NORMAL.copy()
    vectors[:5] *= 1e6
    assert leading_dimensions(vectors, 0.92) is None
