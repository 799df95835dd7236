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
from annbench.kernels.simd.memory import Array, frozen
from annbench.plugin.attributes import Attributes, Postings
from annbench.plugin.protocol import TrainingSet

_PACKAGES = re.compile(r"annbench(\.kernels|_plugins)\.")
_FILE = "structure.json"


class _NotStorableError(Exception):
    """The index holds an object of its own, as a plugin that extends a built-in one may."""


def writer() -> list[Any]:
    """An index is read only by the kernels that wrote it, on a CPU that lays blocks out alike."""
    return [kernel_version(), *LAYOUT, bool(CPU.byte_dot)]


def save_structure(index: object, folder: Path, train: TrainingSet) -> None:
    """Write nothing if the index holds foreign objects: it is then built again on loading."""
    saving = _Saving(train)
    try:
        state = saving.state_of(index)
    except _NotStorableError:
        return
    for number, array in enumerate(saving.arrays):
        np.save(folder / f"{number}.npy", array, allow_pickle=False)
    (folder / _FILE).write_text(json.dumps({"writer": writer(), "state": state}))


def load_structure[Stored](kind: type[Stored], folder: Path, train: TrainingSet) -> Stored | None:
    """An instance of `kind`, with its arrays mapped. None if it must be built again."""
    if not (folder / _FILE).exists():
        return None
    stored = json.loads((folder / _FILE).read_bytes())
    if stored["writer"] != writer():
        return None
    return _Loading(folder, train).instance(kind, stored["state"])


class _Saving:
    """Turns an index into JSON and a list of arrays. What is part of `train` is only named."""

    def __init__(self, train: TrainingSet) -> None:
        self._vectors = train.vectors
        self.arrays: list[Array] = []

    def state_of(self, instance: Any) -> dict[str, Any]:
        return {name: self._plain(part) for name, part in instance.__getstate__().items()}

    def _plain(self, part: Any) -> Any:
        if part is self._vectors or isinstance(part, Attributes | Postings):
            return {"given": type(part).__name__}
        if type(part) in (np.ndarray, np.memmap) and not part.dtype.hasobject:
            return self._array(part)
        if isinstance(part, np.number | np.bool_):
            return part.item()
        if part is None or type(part) in (str, int, float, bool):
            return part
        name = [type(part).__module__, type(part).__name__]
        if type(part) not in (tuple, list) and not _PACKAGES.match(type(part).__module__):
            raise _NotStorableError
        if isinstance(part, tuple | list):
            return {"type": name, "items": list(map(self._plain, part))}
        return {"type": name, "state": self.state_of(part)}

    def _array(self, array: Array) -> dict[str, Any]:
        vectors = self._vectors
        # A view with gaps, such as of every second row, has strides that an offset cannot tell.
        is_view = array.size and array.flags.c_contiguous and not is_sparse(vectors)
        if is_view and np.may_share_memory(array, vectors):
            offset = array.ctypes.data - vectors.ctypes.data
            return {"rows": offset, "shape": array.shape, "dtype": array.dtype.str}
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1, "writeable": array.flags.writeable}


class _Loading:
    def __init__(self, folder: Path, train: TrainingSet) -> None:
        self._folder = folder
        self._train = train

    def instance[Stored](self, kind: type[Stored], plain_state: dict[str, Any]) -> Stored:
        state = {name: self._restored(part) for name, part in plain_state.items()}
        for name in state.keys() & {"threads", "_threads"}:
            state[name] = self._train.threads
        made = object.__new__(kind)
        set_state = getattr(made, "__setstate__", vars(made).update)
        set_state(state)
        return made

    def _restored(self, part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        if "given" in part:
            return self._given(part["given"])
        if "rows" in part:
            return np.ndarray(part["shape"], part["dtype"], self._train.vectors, part["rows"])
        if "array" in part:
            array = np.asarray(np.load(self._folder / f"{int(part['array'])}.npy", "c"))
            return array if part["writeable"] else frozen(array, array.dtype)
        module, name = part["type"]
        if module == "builtins":
            return (list if name == "list" else tuple)(map(self._restored, part["items"]))
        kind: Any = getattr(import_module(module), name) if _PACKAGES.match(module) else None
        if not (isinstance(kind, type) and kind.__module__ == module):
            raise ValueError(f"{module}.{name} is not part of an index")
        if "items" in part:
            return kind(*map(self._restored, part["items"]))
        return self.instance(kind, part["state"])

    def _given(self, type_name: str) -> Any:
        attributes: Any = self._train.attributes
        if type_name == "Attributes":
            return attributes
        if type_name == "Postings":
            return attributes.postings
        return self._train.vectors
