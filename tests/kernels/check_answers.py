"""Hold the kernels to float64 NumPy, and print the instruction set. It needs no pytest."""

import numpy as np

import annbench
from annbench.kernels.simd.cpu import CPU

random = np.random.default_rng(0)
smooth = random.normal(size=(6520, 9)) @ random.normal(size=(9, 70))
signs = random.choice([-1.0, 1.0], (6520, 70))  # every byte at its limit, where sums may saturate
for points in (smooth + 0.1 * signs, signs + 0.01 * smooth):
    rows, queries = np.split(points.astype(np.float32).astype(np.float64), [6500])
    for metric in ("euclidean", "ip"):
        table = -queries @ rows.T + (metric == "euclidean") * np.square(rows).sum(axis=1) / 2
        truth = table.argsort()[:, :10]
        index = annbench.build("brute-force", rows, metric=metric)
        assert index.describe()["codec"] == ("SQ8" if CPU.byte_dot else "Float32")
        np.testing.assert_array_equal(index.search(queries, 10), truth)
        np.testing.assert_array_equal(index.search(queries[:1], 10), truth[:1])
        # With so few re-ranked, this rests on the codes.
        for bits, rerank in {8: 20, 4: 60}.items():
            index = annbench.build("kmeans-tree", rows, metric=metric, bits=bits)
            found = index.search(queries, 10, checks=6500, rerank=rerank)
            assert (found[:, :, None] == truth[:, None]).any(axis=1).mean() > 0.95
# A query's own row gives the largest products all along, which 16 bits could not sum.
rows = random.choice([-1.0, 1.0], (300, 1500))
rows[:8, 100:] = 1
for bits in (4, 2):
    index = annbench.build("kmeans-tree", np.r_[rows, -rows], metric="ip", bits=bits)
    for count in (1, 8):
        found = index.search(rows[:count], 1, checks=600, rerank=1)
        np.testing.assert_array_equal(found[:, 0], np.arange(count))
print(CPU.name)
