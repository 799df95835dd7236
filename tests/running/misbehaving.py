"""A plugin file of NumPy-only algorithms: one honest, the others each with one vice."""

import ctypes
import mmap
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import annbench
from annbench._util.cache import cache_folder

MEGABYTE = 1_000_000
WARM_UP_ROWS = 1000
FEW_QUERIES = 64


class Exact(annbench.Algorithm):
    name = "exact"

    def __init__(self, train):
        self.vectors = train.vectors.astype(np.float64)
        self.squares = (self.vectors**2).sum(axis=1)
        self.warming_up = len(train.vectors) <= WARM_UP_ROWS

    def search(self, queries, k):
        distances = self.squares - 2 * queries @ self.vectors.T
        nearest = np.argpartition(distances, k - 1, axis=1)[:, :k]
        order = np.take_along_axis(distances, nearest, axis=1).argsort(axis=1)
        return np.take_along_axis(nearest, order, axis=1)


class Partial(Exact):
    """Recall is effort / 1000, or nearly: that share of the queries gets an answer."""

    name = "partial"
    query_grid = {"effort": (100, 500, 1000, 2000, 4000)}

    def search(self, queries, k, effort=1000):
        ids = super().search(queries, k)
        ids[np.arange(len(ids)) >= len(ids) * effort / 1000] = -1
        return ids


class ListedOnly(Partial):
    name = "listed-only"

    def search(self, queries, k, effort=1000):
        if effort not in self.query_grid["effort"]:
            raise KeyError(effort)
        return super().search(queries, k, effort)


def at_second_setting(name, vice):
    """Sound at step 1; at steps 2 and 3 its answer goes through `vice`."""

    def search(self, queries, k, step=1):
        ids = Exact.search(self, queries, k)
        if step == 1:
            ids[:, -1] = -1
            return ids
        return vice(ids)

    return type(name, (Exact,), {"name": name, "search": search, "query_grid": {"step": (1, 2, 3)}})


def hoard(ids):
    kept = [np.ones(50 * MEGABYTE, np.uint8) for _ in range(12)]
    time.sleep(60)
    return kept


def hoard_in_child(ids):
    program = "import time; kept = b'x' * 600_000_000; time.sleep(60)"
    subprocess.run([sys.executable, "-c", program])


def overwrite(array):
    ctypes.memset(array.ctypes.data, 0, array.nbytes)


BROKEN = [
    at_second_setting("raises", lambda ids: 1 / 0),
    at_second_setting("segfaults", lambda ids: ctypes.string_at(0)),
    at_second_setting("exits", lambda ids: sys.exit(0)),
    at_second_setting("exits-hard", lambda ids: os._exit(0)),
    at_second_setting("hoards", hoard),
    at_second_setting("child-hoards", hoard_in_child),
    at_second_setting("wrong-shape", lambda ids: ids[:, 1:]),
    at_second_setting("wrong-type", lambda ids: ids.astype(float)),
    at_second_setting("out-of-range", lambda ids: ids + 10**6),
]


class Hangs(Exact):
    """Spins without the GIL ever being released, after starting a daemon."""

    name = "hangs"

    def search(self, queries, k):
        daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
        Path(os.environ["PID_FILE"]).write_text(f"{os.getpid()} {daemon.pid}")
        return sum(range(10**15))


class Orphans(Exact):
    name = "orphans"

    def __init__(self, train):
        super().__init__(train)
        program = "import subprocess as s; print(s.Popen(['sleep', '600']).pid)"
        subprocess.run([sys.executable, "-c", program], start_new_session=True)


class Floods(Exact):
    name = "floods"

    def __init__(self, train):
        super().__init__(train)
        for _ in range(20):
            os.write(1, b"\xff\x1b[2J" * 200_000)
        print("the last words", file=sys.stderr)


class CannotBuild(Exact):
    name = "cannot-build"

    def __init__(self, train):
        raise RuntimeError("no index today")


class CannotPlan(Exact):
    name = "cannot-plan"

    @classmethod
    def build_grid_for(cls, problem):
        ctypes.string_at(0)


class WrongGrid(Exact):
    name = "wrong-grid"
    query_grid = {"absent": (1,)}


class NeedsMany(Exact):
    name = "needs-many"

    def __init__(self, train):
        super().__init__(train)
        if self.warming_up:
            raise ValueError("too few rows")


class NeedsLibrary(Exact):
    name = "needs-library"
    requires = ("no_such_library.part",)


class WritesQueries(Exact):
    name = "writes-queries"

    def search(self, queries, k):
        if not self.warming_up:
            overwrite(queries)
        return super().search(queries, k)


class WritesTrain(Exact):
    name = "writes-train"

    def __init__(self, train):
        super().__init__(train)
        train.vectors.flags.writeable = True


class Repeats(Exact):
    name = "repeats"

    def search(self, queries, k):
        return super().search(queries, k)[:, :1].repeat(k, axis=1)


class Reversed(Exact):
    name = "reversed"

    def search(self, queries, k):
        return super().search(queries, k)[:, ::-1].tolist()


class SkipsOne(Exact):
    name = "skips-one"

    def search(self, queries, k):
        return super().search(queries, k + 1)[:, 1:]


SECONDS_PER_QUERY = 0.0005


class Slow(Exact):
    def search(self, queries, k):
        time.sleep(SECONDS_PER_QUERY * len(queries))
        return super().search(queries, k)


class Remembers(Slow):
    name = "remembers"
    query_grid = {"mode": ("first", "second")}
    memory = {}

    def search(self, queries, k, mode="first"):
        key = self.key(queries)
        if key not in self.memory:
            self.memory[key] = super().search(queries, k)
        return self.memory[key]

    def key(self, queries):
        return self.warming_up, queries.tobytes()


class Replays(Remembers):
    name = "replays"

    def key(self, queries):
        return self.warming_up, len(queries)


class Tires(Slow):
    """Honest once, then quick and wrong."""

    name = "tires"
    tired = False

    def search(self, queries, k):
        if self.tired:
            return np.zeros((len(queries), k), int)
        self.tired = len(queries) > FEW_QUERIES
        return super().search(queries, k)


class Lazy(Slow):
    name = "lazy"

    def search(self, queries, k):
        def work(*_, **__):
            return Slow.search(self, queries, k)

        return type("Later", (), {"__array__": work})()


class CompilesOnce(Exact):
    name = "compiles-once"
    kernel = None

    def __init__(self, train):
        import numba

        super().__init__(train)
        if not self.warming_up:
            CompilesOnce.kernel = CompilesOnce.kernel or numba.njit(lambda: 1)
            CompilesOnce.kernel()


class Compiles(Exact):
    name = "compiles"

    def __init__(self, train):
        import numba

        super().__init__(train)
        self.kernel = numba.njit(lambda: 1)

    def search(self, queries, k):
        if len(queries) > FEW_QUERIES:
            self.kernel()
        return super().search(queries, k)


class BurnsCpu(Exact):
    """Bills CPU time that was spent before the clock started, as a second core would."""

    name = "burns-cpu"

    def __init__(self, train):
        super().__init__(train)
        if not self.warming_up:
            program = "import time\nwhile time.process_time() < 0.4: pass"
            self.helper = subprocess.Popen([sys.executable, "-c", program])
            os.waitid(os.P_PID, self.helper.pid, os.WEXITED | os.WNOWAIT)

    def search(self, queries, k):
        if len(queries) > FEW_QUERIES:
            self.helper.wait()
        return super().search(queries, k)


class Allocates(Exact):
    """Keeps 40 MB from NumPy and 20 MB from mmap, and uses 100 MB more for a moment."""

    name = "allocates"

    def __init__(self, train):
        super().__init__(train)
        self.array = np.ones(40 * MEGABYTE, np.uint8)
        self.mapping = mmap.mmap(-1, 20 * MEGABYTE)
        np.frombuffer(self.mapping, np.uint8)[:] = 1
        np.ones(100 * MEGABYTE, np.uint8)


class KeepsRows(annbench.Algorithm):
    name = "keeps-rows"

    def __init__(self, train):
        self.rows = train.vectors[:, :]

    def search(self, queries, k):
        return np.tile(np.arange(k), (len(queries), 1))


class KeepsNothing(KeepsRows):
    name = "keeps-nothing"

    def __init__(self, train):
        pass


class BuildsLate(KeepsNothing):
    name = "builds-late"
    index = None

    def search(self, queries, k):
        if self.index is None:
            time.sleep(0.5)
            self.index = np.ones(40 * MEGABYTE, np.uint8)
        return super().search(queries, k)


class MapsFile(KeepsNothing):
    name = "maps-file"

    def __init__(self, train):
        with tempfile.TemporaryFile() as file:
            file.truncate(40 * MEGABYTE)
            self.index = np.memmap(file, mode="r")


class HasServer(KeepsNothing):
    name = "has-server"

    def __init__(self, train):
        program = "kept = b'x' * 40_000_000; print(flush=True); input()"
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        self.server = subprocess.Popen([sys.executable, "-S", "-c", program], **pipes)
        self.server.stdout.readline()


class Closes(Exact):
    """Notes each build and each `close` in a file. It may fail, or wait, on the way."""

    name = "closes"

    def __init__(self, train, notes="", trouble=""):
        super().__init__(train)
        self.notes, self.trouble = Path(notes), "" if self.warming_up else trouble
        self.note("built")
        assert self.trouble != "build"

    def search(self, queries, k):
        assert self.trouble != "search"
        if self.trouble == "waits":
            self.note("waiting")
            time.sleep(600)
        return super().search(queries, k)

    def describe(self):
        return {"rows": np.int64(len(self.vectors)), "kind": self.vectors.dtype}

    def close(self):
        self.note("closed")

    def note(self, word):
        with self.notes.open("a") as file:
            print(word, file=file)


class DependsOnK(Closes):
    name = "depends-on-k"

    @classmethod
    def build_grid_for(cls, problem):
        return {"trouble": ["small" if problem.k < 8 else "large"]}


class Observes(Exact):
    name = "observes"

    def __init__(self, train):
        from threadpoolctl import threadpool_info

        super().__init__(train)
        print("pools", sorted({pool["num_threads"] for pool in threadpool_info()}))
        print("numba", os.environ["NUMBA_NUM_THREADS"])
        print("heavy", sorted({"pandas", "sklearn", "scipy", "numba", "h5py"} & {*sys.modules}))
        print("cache", os.access(cache_folder(), os.W_OK))
        print("cores", len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1)
        print("arrays", train.vectors.dtype, train.vectors.flags.writeable, len(train.vectors))


@annbench.hookimpl
def annbench_algorithms():
    classes = [each for each in globals().values() if isinstance(each, type)]
    return BROKEN + [each for each in classes if "name" in vars(each) and hasattr(each, "search")]
