"""Each reader against its bare library call: `python benchmarks/readers.py [ROWS] [FILE...]`.

Both sides end with the same thing, a C-order float32 matrix whose every page has been touched.
`load` also checks every value. Files are in the page cache; each time is the best of two.
Exits with status 1 if a reader takes more than 1.5 times as long as the bare call.
"""

import gzip
import shutil
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from pyarrow import feather, json
from safetensors.numpy import load_file, save_file
from scipy import io
from scipy.io import arff
from sklearn.datasets import load_svmlight_file

from annbench.datasets import load_lazily
from annbench.options import DataOptions

DIMENSIONS = 128
MOST_RATIO = 1.5
SLOW_FORMAT_SHARE = 5
"""Text and compressed files get one row in this many, and the slowest two one in its square."""


def write_hdf5(path, rows, name="train", **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset(name, data=rows, **storage)


def read_hdf5(path, name="train"):
    with h5py.File(path) as file:
        return file[name][:]


def write_vecs(path, rows):
    lengths = np.full((len(rows), 1), DIMENSIONS, "<i4").view(rows.dtype)
    np.hstack([lengths, rows]).tofile(path)


def read_vecs(path, dtype):
    skipped = 4 // np.dtype(dtype).itemsize
    return np.fromfile(path, dtype).reshape(-1, skipped + DIMENSIONS)[:, skipped:]


def write_bin(path, rows):
    path.write_bytes(np.array(rows.shape, "<u4").tobytes() + rows.tobytes())


def read_bin(path, dtype):
    return np.fromfile(path, dtype, offset=8).reshape(-1, DIMENSIONS)


def write_idx(path, rows):
    header = np.array([0x802, *rows.shape], ">u4").tobytes()
    path.write_bytes(gzip.compress(header + rows.tobytes(), 1))


def read_idx(path):
    data = gzip.decompress(path.read_bytes())
    return np.frombuffer(data, "u1", offset=12).reshape(-1, DIMENSIONS)


def write_lists(path, rows):
    pq.write_table(as_table(rows), path)


def read_lists(path):
    return from_table(pq.read_table(path))


def frame(rows):
    return pd.DataFrame(rows).add_prefix("x")


def write_csv(path, rows):
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame(rows)), path)


def as_table(rows):
    return pa.table({"embedding": pa.FixedSizeListArray.from_arrays(rows.ravel(), DIMENSIONS)})


def from_table(table):
    return table[0].combine_chunks().flatten().to_numpy().reshape(-1, DIMENSIONS)


def write_shards(path, rows):
    path.mkdir()
    for number, part in enumerate(np.array_split(rows, 10)):
        write_lists(path / f"train-{number}.parquet", part)


def write_lines(path, rows):
    pd.DataFrame({"embedding": list(rows)}).to_json(path, orient="records", lines=True)


def write_words(path, rows):
    frame(rows).rename(index="w{}".format).to_csv(path, sep=" ", header=False, float_format="%.4f")


def read_words(path):
    return np.loadtxt(path, np.float32, usecols=range(1, DIMENSIONS + 1))


def write_word2vec(path, rows):
    entries = (b"w%d %b\n" % (number, row.tobytes()) for number, row in enumerate(rows))
    path.write_bytes(b"%d %d\n" % rows.shape + b"".join(entries))


def read_word2vec(path):
    """No library that annbench needs reads these, so this is the plain loop."""
    data, words, rows = path.read_bytes(), [], []
    at = data.index(b"\n") + 1
    while (space := data.find(b" ", at)) >= 0:
        words.append(data[at:space].decode())
        rows.append(data[space + 1 : (at := space + 1 + 4 * DIMENSIONS)])
    return np.frombuffer(b"".join(rows), "<f4").reshape(-1, DIMENSIONS)


def write_arff(path, rows):
    names = "".join(f"@attribute x{number} numeric\n" for number in range(DIMENSIONS))
    np.savetxt(path, rows, "%.4f", ",", header=f"@relation r\n{names}@data", comments="")


def write_svmlight(path, rows):
    line = " ".join(f"{number + 1}:%.4f" for number in range(DIMENSIONS))
    np.savetxt(path, np.c_[np.arange(len(rows)) % 2, rows], f"%d {line}")


def shard_memory(path, rows):
    """The peak of a fresh process that loads the shards, less its start, over the vectors' size."""
    script = (
        "import annbench, psutil, sys, pyarrow.parquet, pyarrow.compute, pandas\n"
        "annbench.load([[1.0], [2.0]]); start = psutil.Process().memory_info().rss\n"
        "annbench.load(sys.argv[1])\n"
        "from annbench._util.processes.memory import linux_status\n"
        "print(linux_status(psutil.Process().pid)['VmHWM'] - start)"
    )
    return int(subprocess.check_output([sys.executable, "-c", script, path])) / rows.nbytes


def cases(count):
    """(file name, rows, writer, bare reader)"""
    random = np.random.default_rng(0)
    floats = random.standard_normal((count, DIMENSIONS), np.float32)
    small = random.integers(0, 100, (count, DIMENSIONS), np.uint8)
    few, fewest = floats[: count // SLOW_FORMAT_SHARE], floats[: count // SLOW_FORMAT_SHARE**2]
    return [
        ("float32.npy", floats, np.save, np.load),
        ("float64.npy", random.standard_normal(floats.shape), np.save, np.load),
        ("plain.npz", floats, np.savez, lambda path: np.load(path)["arr_0"]),
        ("packed.npz", few, np.savez_compressed, lambda path: np.load(path)["arr_0"]),
        ("plain.hdf5", floats, write_hdf5, read_hdf5),
        ("packed.hdf5", few, partial(write_hdf5, compression=1), read_hdf5),
        ("rows.fvecs", floats, write_vecs, partial(read_vecs, dtype="f4")),
        ("rows.bvecs", small, write_vecs, partial(read_vecs, dtype="u1")),
        ("rows.fbin", floats, write_bin, partial(read_bin, dtype="f4")),
        ("rows.u8bin", small, write_bin, partial(read_bin, dtype="u1")),
        ("rows.i8bin", small.view("i1"), write_bin, partial(read_bin, dtype="i1")),
        ("rows-idx2.gz", small[: len(few)], write_idx, read_idx),
        ("lists.parquet", floats, write_lists, read_lists),
        ("shards", floats, write_shards, read_lists),
        (
            "lists.feather",
            floats,
            lambda p, rows: feather.write_feather(as_table(rows), p),
            lambda p: from_table(feather.read_table(p)),
        ),
        (
            "rows.safetensors",
            floats,
            lambda p, rows: save_file({"x": rows}, p),
            lambda p: load_file(p)["x"],
        ),
        (
            "rows.mat",
            floats,
            lambda p, rows: io.savemat(p, {"x": rows}),
            lambda p: io.loadmat(p)["x"],
        ),
        ("lists.jsonl", few, write_lines, lambda path: from_table(json.read_json(path))),
        ("cells.h5ad", floats, partial(write_hdf5, name="X"), partial(read_hdf5, name="X")),
        ("words.bin", floats, write_word2vec, read_word2vec),
        ("rows.svm", fewest, write_svmlight, lambda p: load_svmlight_file(p)[0].toarray()),
        ("rows.arff", fewest, write_arff, lambda p: pd.DataFrame(arff.loadarff(p)[0])),
        ("words.vec", few, write_words, read_words),
        ("columns.parquet", few, lambda path, rows: frame(rows).to_parquet(path), pd.read_parquet),
        ("columns.csv", few, write_csv, pd.read_csv),
    ]


def touched(rows):
    matrix = np.ascontiguousarray(rows, np.float32)
    matrix[:, 0].sum()
    return matrix


def seconds(action):
    return min(timeit.repeat(action, number=1, repeat=2))


def measure(path, options, read):
    """The bare call's seconds and annbench's, once they are seen to agree."""

    def bare():
        return touched(read(path))

    def ours():
        return touched(load_lazily(path, options, in_memory=True)[0].read().train)

    if not np.array_equal(ours(), bare()):
        sys.exit(f"{path.name}: the two readers disagree")
    return seconds(bare), seconds(ours)


def main(count=1_000_000, *only):
    worst = 0
    print("| File | Rows | Bare call, s | `load`, s | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        queries = Path(folder, "queries.npy")
        np.save(queries, np.ones((10, DIMENSIONS), np.float32))
        for name, rows, write, read in cases(int(count)):
            if only and name not in only:
                continue
            path = Path(folder, name)
            write(path, rows)
            bare, ours = measure(path, DataOptions(query_file=queries), read)
            if path.is_dir():
                name += f", in {shard_memory(path, rows):.2f} times the vectors' memory"
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            worst = max(worst, ours / bare)
            print(f"| {name} | {len(rows):,} | {bare:.3f} | {ours:.3f} | {ours / bare:.2f} |")
    return int(worst > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
