"""An index of ours as plain files: its arrays, and JSON for the rest. No code is stored."""

import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from annbench._util.arrays import is_sparse
from annbench.kernels import kernel_version
from annbench.kernels.search.batches import LAYOUT
from annbench.kernels.simd.cpu import CPU
from annbench.kernels.simd.memory import frozen
from annbench.plugin.attributes import Attributes, Postings
from annbench.plugin.protocol import TrainingSet

_PACKAGES = re.compile(r"annbench(\.kernels|_plugins)\.")
_FILE = "structure.json"


def _writer() -> list[Any]:
    """Files are read only by the kernels that wrote them, on a CPU that lays blocks out alike."""
    return [kernel_version(), *LAYOUT, bool(CPU.byte_dot)]


def save_structure(index: object, folder: Path, train: TrainingSet) -> None:
    """What is part of `train` is not stored a second time."""
    vectors, count = train.vectors, 0

    def plain(part: Any) -> Any:
        nonlocal count
        if part is vectors or isinstance(part, Attributes | Postings):
            return {"given": type(part).__name__}
        if isinstance(part, np.ndarray):
            if part.size and not is_sparse(vectors) and np.may_share_memory(part, vectors):
                offset = part.ctypes.data - vectors.ctypes.data
                return {"rows": offset, "shape": part.shape, "dtype": part.dtype.str}
            np.save(folder / f"{(count := count + 1)}.npy", part, allow_pickle=False)
            return {"array": count, "writeable": part.flags.writeable}
        if isinstance(part, np.generic | str | int | float | None):
            return part.item() if isinstance(part, np.generic) else part
        name = [type(part).__module__, type(part).__name__]
        if isinstance(part, tuple | list):
            return {"type": name, "items": list(map(plain, part))}
        return {"type": name, "state": {n: plain(each) for n, each in part.__getstate__().items()}}

    (folder / _FILE).write_text(json.dumps({"writer": _writer(), "index": plain(index)}))


def load_structure(folder: Path, train: TrainingSet) -> Any:
    """With its arrays mapped. None if it must be built again."""

    def restored(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        if given := part.get("given"):
            own: Any = train.attributes
            return (
                own
                if given == "Attributes"
                else own.postings
                if given == "Postings"
                else train.vectors
            )
        if "rows" in part:
            return np.ndarray(part["shape"], part["dtype"], train.vectors, part["rows"])
        if "array" in part:
            array = np.asarray(np.load(folder / f"{int(part['array'])}.npy", "c"))
            return array if part["writeable"] else frozen(array, array.dtype)
        module, name = part["type"]
        if module == "builtins":
            return (list if name == "list" else tuple)(map(restored, part["items"]))
        kind = getattr(import_module(module), name) if _PACKAGES.match(module) else None
        if not (isinstance(kind, type) and kind.__module__ == module):
            raise ValueError(f"{module}.{name} is not part of an index")
        if "items" in part:
            return kind._make(map(restored, part["items"]))  # type: ignore[attr-defined]
        made: object = object.__new__(kind)
        state = {name: restored(each) for name, each in part["state"].items()}
        state |= {n: train.threads for n in ("threads", "_threads") if n in state}
        getattr(made, "__setstate__", vars(made).update)(state)
        return made

    stored = json.loads((folder / _FILE).read_bytes())
    return restored(stored["index"]) if stored["writer"] == _writer() else None
