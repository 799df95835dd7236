"""Algorithms whose recall and speed are set by a dial, so that the right choice is known."""

import os
import time

import numpy as np

import annbench

SLEEP = [12]
AWKWARD = "it's\n\"); raise SystemExit(9) #\x1b[2Jé"


class Scan(annbench.Algorithm):
    """Exact."""

    name = "scan"

    def __init__(self, train):
        self.vectors = train.vectors

    def search(self, queries, k):
        gaps = queries[:, None].astype(float) - self.vectors
        return np.square(gaps).sum(axis=2).argsort(axis=1)[:, :k]


class Part(Scan):
    """Sees a share of the rows, so its recall is about that share."""

    name = "part"
    query_grid = {"percent": (10, 40, 100)}

    def search(self, queries, k, percent=100):
        time.sleep(percent * len(queries) * 1e-6)
        seen = self.vectors[: max(len(self.vectors) * percent // 100, k)].astype(float)
        return (np.square(seen).sum(axis=1) - 2 * queries @ seen.T).argsort(axis=1)[:, :k]


class Awkward(Part):
    name = AWKWARD
    build_grid = {"seed": (AWKWARD,), "a b": (float("inf"),)}

    def __init__(self, train, **params):
        assert params == {"seed": AWKWARD, "a b": float("inf")}
        super().__init__(train)


class Sluggish(Scan):
    name = "sluggish"

    def search(self, queries, k):
        time.sleep(len(queries) * 5e-3)
        return super().search(queries, k)


class Capped(Part):
    name = "capped"
    query_grid = {"percent": (10, 40)}


class Crashes(Scan):
    name = "crashes"

    def search(self, queries, k):
        os.abort()


class Hangs(Scan):
    name = "hangs"

    def __init__(self, train):
        time.sleep(600)


class SlowBuild(Scan):
    name = "slow-build"

    def __init__(self, train):
        time.sleep(0.2)
        super().__init__(train)


class Bulky(Scan):
    name = "bulky"

    def __init__(self, train):
        self.ballast = np.ones(30_000_000, np.uint8)
        super().__init__(train)


class Shrinks(Bulky):
    name = "shrinks"
    compact_build = {"ballast": False}

    def __init__(self, train, ballast=True):
        (Bulky if ballast else Scan).__init__(self, train)


class Compiles(Scan):
    """Spends twelve seconds in Numba's compiler, when it is first built."""

    name = "compiles"
    compiled = False

    def __init__(self, train):
        from numba import njit
        from numba.extending import overload

        def slow():
            pass

        if not Compiles.compiled:
            overload(slow)(lambda: time.sleep(SLEEP.pop() if SLEEP else 0) or (lambda: None))
            njit(lambda: slow())()
        Compiles.compiled = True
        super().__init__(train)


@annbench.hookimpl
def annbench_algorithms():
    return [
        Scan,
        Part,
        Awkward,
        Sluggish,
        Capped,
        Crashes,
        Hangs,
        SlowBuild,
        Bulky,
        Shrinks,
        Compiles,
    ]
