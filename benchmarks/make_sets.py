"""Make four sets for targets.py to measure: `python benchmarks/make_sets.py FOLDER [NAME...]`.

mnist and fashion need only annbench. The other two need, on Debian,

    apt-get install wordnet-base mate-backgrounds
    pip install huggingface_hub onnxruntime tokenizers opencv-python-headless
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from tqdm import tqdm

import annbench

Arrays = dict[str, Any]

HELD_OUT = 10_000
WORDNET = Path("/usr/share/wordnet")
PHOTOGRAPHS = Path("/usr/share/backgrounds/mate")
ENCODER = "Xenova/all-MiniLM-L6-v2"


def named_set(name: str) -> Arrays:
    dataset = annbench.load(name)
    return {key: getattr(dataset, key) for key in ("train", "test", "train_labels", "test_labels")}


def with_queries(**columns: Any) -> Arrays:
    """Shuffle the rows and hold some out. `vectors` is required, `labels` is optional."""
    test, train = np.split(
        np.random.default_rng(0).permutation(len(columns["vectors"])), [HELD_OUT]
    )
    return {
        part + ("" if column == "vectors" else f"_{column}"): values[rows]
        for column, values in columns.items()
        for part, rows in (("train", train), ("test", test))
    }


def installed(folder: Path, pattern: str, package: str) -> list[Path]:
    if files := sorted(folder.rglob(pattern)):
        return files
    raise SystemExit(f"{folder} holds no {pattern}; install Debian's {package}")


def definitions() -> Iterator[tuple[str, int]]:
    """Each WordNet synset's first definition, and the number of its lexicographer file."""
    for path in installed(WORDNET, "data.*", "wordnet-base"):
        with path.open(encoding="utf-8") as lines:
            for line in lines:
                if line[0].isdigit():  # the licence at the top is indented
                    fields, gloss = line.split("| ", 1)
                    yield gloss.split(";", 1)[0].strip(), int(fields.split()[1])


def embeddings(texts: tuple[str, ...]) -> Any:
    """MiniLM's mean over the first 32 tokens, at length 1."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    session = InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(max_length=32)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    sums, remaining = [], iter(tqdm(texts, "wordnet", disable=None))
    while encodings := tokenizer.encode_batch(list(islice(remaining, 128))):
        inputs = {
            name: np.array([getattr(encoding, field) for encoding in encodings])
            for name, field in fields.items()
        }
        tokens = session.run(None, inputs)[0]
        sums.append(np.einsum("btd,bt->bd", tokens, inputs["attention_mask"]))
    vectors = np.concatenate(sums)
    return (vectors / np.linalg.norm(vectors, axis=1)[:, None]).astype(np.float32)


def wordnet() -> Arrays:
    # Texts of like length share a batch, which spares padding.
    texts, labels = zip(*sorted(definitions(), key=lambda pair: len(pair[0])), strict=True)
    return with_queries(vectors=embeddings(texts), labels=np.array(labels))


def descriptors(photograph: Path) -> Any:
    """SIFT descriptors, with a low threshold of contrast so that a photograph gives many."""
    import cv2

    grey = cv2.imread(str(photograph), cv2.IMREAD_GRAYSCALE)
    _, found = cv2.SIFT_create(contrastThreshold=0.002).detectAndCompute(grey, None)
    return np.empty((0, 128), np.float32) if found is None else found


def sift() -> Arrays:
    photographs = tqdm(installed(PHOTOGRAPHS, "*.jpg", "mate-backgrounds"), "sift", disable=None)
    return with_queries(vectors=np.concatenate([descriptors(each) for each in photographs]))


SETS = {
    "mnist": ("euclidean", lambda: named_set("mnist")),
    "fashion": ("euclidean", lambda: named_set("fashion-mnist")),
    "wordnet": ("angular", wordnet),
    "sift": ("euclidean", sift),
}


def write_set(path: Path, metric: str, arrays: Arrays) -> None:
    """In ann-benchmarks' layout. An interrupted write leaves no file under the set's name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".unfinished")
    with h5py.File(unfinished, "w") as file:
        file.attrs["distance"] = metric
        for name, values in arrays.items():
            file[name] = values
    unfinished.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SETS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(SETS):
        parser.error(f"no such set: {', '.join(sorted(unknown))}")
    for name in arguments.names or SETS:
        path = arguments.folder / f"{name}.hdf5"
        if not path.exists():
            metric, make = SETS[name]
            write_set(path, metric, make())
        print(path)


if __name__ == "__main__":
    main()
