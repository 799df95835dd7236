"""Spreading tasks over the kept threads."""

import subprocess
import sys
import threading

import pytest

from annbench._util.threads import each


def test_tasks_run_at_once_and_answer_in_order():
    meeting = threading.Barrier(3, timeout=60)
    assert each(lambda task: (meeting.wait(), task)[1], range(9), threads=3) == list(range(9))


def test_a_task_may_spread_tasks_of_its_own():
    assert each(lambda n: sum(each(abs, range(n), 2)), [3, 4, 5], 2) == [3, 6, 10]


@pytest.mark.parametrize("bad", range(4))
def test_an_error_in_any_thread_is_raised(bad):
    with pytest.raises(ZeroDivisionError):
        each(lambda task: 1 / (task - bad), range(4), threads=2)


AFTER_THE_MAIN_THREAD = """
import sys, threading
import numpy as np
import annbench

def work():
    index = annbench.build("kmeans-tree", rows, threads=2)
    index.save(sys.argv[1])
    print(annbench.load_index(sys.argv[1]).search(rows, 1).ravel().tolist() == list(range(99)))

rows = np.random.default_rng(0).normal(size=(99, 16))
if sys.argv[2] == "used":
    work()
threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()
"""


@pytest.mark.parametrize(("before", "answers"), [("used", 2), ("unused", 1)])
def test_a_thread_that_outlives_the_main_one_is_served(tmp_path, before, answers):
    command = [sys.executable, "-c", AFTER_THE_MAIN_THREAD, tmp_path, before]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["True"] * answers, done.stderr
