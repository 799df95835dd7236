"""Spreading tasks over the kept threads."""

import threading

import pytest

from annbench.kernels.simd.threads import each


def test_tasks_run_at_once_and_answer_in_order():
    meeting = threading.Barrier(3, timeout=60)
    assert each(lambda task: (meeting.wait(), task)[1], range(9), threads=3) == list(range(9))


def test_a_task_may_spread_tasks_of_its_own():
    assert each(lambda n: sum(each(abs, range(n), 2)), [3, 4, 5], 2) == [3, 6, 10]


@pytest.mark.parametrize("bad", range(4))
def test_an_error_in_any_thread_is_raised(bad):
    with pytest.raises(ZeroDivisionError):
        each(lambda task: 1 / (task - bad), range(4), threads=2)
