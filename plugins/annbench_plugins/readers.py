"""The built-in file formats. A format's module is imported only when it is used."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import annbench


def _or_gzipped(*suffixes: str) -> tuple[str, ...]:
    return *suffixes, *(f"{suffix}.gz" for suffix in suffixes)


# A module of `annbench.datasets.readers`, its function, and whether it has a `read_array`.
FORMATS = {
    ("hdf5", "read", True): (".hdf5", ".h5", ".hdf", ".he5"),
    ("numpy_files", "read", True): (".npy", ".npz"),
    ("delimited", "read", True): _or_gzipped(".csv", ".tsv", ".tab", ".txt", ".data"),
    ("delimited", "read_xyz", False): _or_gzipped(".xyz"),
    ("arrow_tables", "read", True): (".parquet", ".pq", ".feather", ".arrow", ".ipc"),
    ("json_tables", "read", True): _or_gzipped(".jsonl", ".ndjson", ".json"),
    ("vecs", "read", True): (".fvecs", ".bvecs", ".ivecs"),
    ("big_ann", "read", True): (".fbin", ".u8bin", ".i8bin", ".ibin", ".f16bin"),
    ("sparse_files", "read_spmat", False): (".spmat", ".csr"),
    ("word_vectors", "read_text", False): _or_gzipped(".vec", ".emb", ".emd"),
    ("word_vectors", "read_binary", False): _or_gzipped(".bin"),
    ("scientific", "read_safetensors", False): (".safetensors",),
    ("scientific", "read_svmlight", False): _or_gzipped(".svm", ".svmlight", ".libsvm"),
    ("arff", "read", False): _or_gzipped(".arff"),
    ("scientific", "read_mat", False): (".mat",),
    ("anndata", "read", False): (".h5ad",),
    ("fingerprints", "read", False): _or_gzipped(".fps"),
}


def _call(module: str, function: str, *arguments: Any) -> Any:
    return getattr(import_module(f"annbench.datasets.readers.{module}"), function)(*arguments)


def _read(module: str, function: str, path: Path, request: Any) -> Any:
    return _call(module, function, path, request)


@annbench.hookimpl
def annbench_readers() -> Iterator[annbench.Reader]:
    for (module, function, has_arrays), suffixes in FORMATS.items():
        read_array = partial(_call, module, "read_array") if has_arrays else None
        yield annbench.Reader(suffixes, partial(_read, module, function), read_array)
