"""Time one-row writes, and searches beside them, with text ids and two attributes.

    python benchmarks/writes.py
    python benchmarks/writes.py --algos kmeans-tree graph hnswlib --rows 10000 100000

The rows have 64 dimensions and lie around one centre for each 200. Every time is a mean over enough
calls to include the merges. "hnswlib alone" is that library's own one-row insert.
"""

import argparse
import threading
from collections.abc import Callable
from time import perf_counter, sleep

import numpy as np
from racing import show
from threadpoolctl import threadpool_limits

import annbench
from annbench.index.merging import takes_writes

DIMENSIONS = 64
K = 10
WRITES_A_SECOND = 1000
SEARCHES_A_SECOND = 431
"""A prime, so that searches fall at every phase of the writes."""
LOAD_SECONDS = 15


class Topics:
    def __init__(self, rows: int) -> None:
        self.random = np.random.default_rng(0)
        self._centres = self.random.standard_normal((rows // 200, DIMENSIONS), np.float32)

    def vectors(self, count: int) -> annbench.Vectors:
        noise = self.random.standard_normal((count, DIMENSIONS), np.float32)
        return self._centres[self.random.integers(len(self._centres), size=count)] + noise

    def attributes(self, count: int) -> dict[str, list]:
        tenants = [f"tenant{each}" for each in self.random.integers(100, size=count)]
        return {"tenant": tenants, "price": self.random.uniform(0, 100, count).tolist()}

    def single_rows(self, numbers: np.ndarray) -> list[dict]:
        return [
            {"vectors": self.vectors(1), "ids": [f"doc{n}"], "attributes": self.attributes(1)}
            for n in numbers
        ]


def mean_ms(write: Callable[..., object], calls: list[dict]) -> str:
    start = perf_counter()
    for arguments in calls:
        write(**arguments)
    return f"{1e3 * (perf_counter() - start) / len(calls):.3f}"


def at_rate(call: Callable[[int], object], rate: int) -> tuple[np.ndarray, np.ndarray]:
    """The seconds of each call, and those since it was due, which include any queue."""
    times = []
    first = perf_counter()
    for number in range(rate * LOAD_SECONDS):
        due = first + number / rate
        sleep(max(due - perf_counter(), 0))
        start = perf_counter()
        call(number)
        times.append((start, due, perf_counter()))
    starts, dues, ends = np.array(times).T
    return ends - starts, ends - dues


def p99_ms(index: annbench.Index, queries: annbench.Vectors) -> str:
    seconds = at_rate(lambda n: index.search(queries[n : n + 1], K), SEARCHES_A_SECOND)
    return " / ".join(f"{1e3 * np.quantile(each, 0.99):.3f}" for each in seconds)


def measure(name: str, rows: int, under_load: bool) -> None:
    topics = Topics(rows)
    ids = [f"doc{n}" for n in range(rows)]
    index = annbench.build(name, topics.vectors(rows), ids=ids, attributes=topics.attributes(rows))
    # An algorithm that cannot update is built again once half as many rows wait as it has.
    count = max(3000, rows // 50) if takes_writes(type(index.algorithm)) else rows
    new = topics.single_rows(np.arange(rows, rows + count))
    replaced = topics.single_rows(topics.random.integers(rows, size=count))
    cells = [
        mean_ms(index.add, new),
        mean_ms(index.upsert, replaced),
        mean_ms(index.remove, [{"ids": each["ids"]} for each in new]),
    ]
    if under_load:
        queries = topics.vectors(SEARCHES_A_SECOND * LOAD_SECONDS)
        writes = topics.single_rows(
            topics.random.integers(rows, size=WRITES_A_SECOND * LOAD_SECONDS)
        )
        index.merge()
        cells.append(p99_ms(index, queries))
        writer = threading.Thread(
            target=at_rate, args=(lambda n: index.upsert(**writes[n]), WRITES_A_SECOND)
        )
        writer.start()
        cells.append(p99_ms(index, queries))
        writer.join()
    show(f"`{name}`", f"{rows:,}", *cells)


def measure_hnswlib_alone(rows: int) -> None:
    import hnswlib

    topics = Topics(rows)
    index = hnswlib.Index("l2", DIMENSIONS)
    index.init_index(rows + 3000)
    index.add_items(topics.vectors(rows))
    index.set_num_threads(1)
    calls = [{"data": topics.vectors(1), "ids": [rows + n]} for n in range(3000)]
    show("hnswlib alone", f"{rows:,}", mean_ms(index.add_items, calls))


def warm_up(name: str) -> None:
    """Load or compile every kernel."""
    topics = Topics(10_000)
    index = annbench.build(name, topics.vectors(10_000), attributes=topics.attributes(10_000))
    for count in (2000, 1):
        index.remove(index.add(topics.vectors(count), attributes=topics.attributes(count)))
        index.search(topics.vectors(1), K)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--algos", nargs="+", default=["kmeans-tree", "graph", "hnswlib alone"])
    parser.add_argument("--rows", nargs="+", type=int, default=[10**4, 10**5, 10**6])
    parser.add_argument("--no-load", action="store_true", help="leave out the searches")
    arguments = parser.parse_args()
    searches = [f"Search p99 {when}, own / with queueing" for when in ("at rest", "under writes")]
    show("Algorithm", "Rows", "add, ms", "upsert", "remove", *searches)
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in arguments.algos:
        if name != "hnswlib alone":
            warm_up(name)
        for rows in arguments.rows:
            if name == "hnswlib alone":
                measure_hnswlib_alone(rows)
            else:
                measure(name, rows, not arguments.no_load)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
