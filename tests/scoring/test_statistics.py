import numpy as np
import pytest
from scipy.stats import binomtest

from annbench.scoring import estimate, paired_p_value


@pytest.mark.parametrize("right", [0, 1, 37, 50])
def test_accuracy_gets_wilsons_interval(right):
    expected = binomtest(right, 50).proportion_ci(method="wilson")
    assert estimate([np.arange(50) < right]) == pytest.approx((right / 50, *expected))


def test_the_recall_interval_covers_the_truth_when_hard_queries_miss_together():
    random = np.random.default_rng(0)
    samples = random.binomial(10, random.beta(1.8, 0.2, size=(1000, 300)))
    intervals = [estimate([hits], out_of=10) for hits in samples]
    assert 0.93 < np.mean([low <= 0.9 <= high for _, low, high in intervals]) < 0.97


def test_the_paired_test_is_the_exact_sign_test():
    first, second = np.array([1] * 12 + [0] * 3 + [1] * 80), np.array([0] * 12 + [1] * 83)
    assert paired_p_value(first, second) == pytest.approx(binomtest(3, 15).pvalue)
    assert paired_p_value(first, first) == 1
