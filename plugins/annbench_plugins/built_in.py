"""What the algorithms on our kernels share: saving."""

from pathlib import Path
from typing import Self

import annbench
from annbench.kernels.storing import load_structure, save_structure


class BuiltIn(annbench.Algorithm):
    thread_safe = True

    def save(self, folder: Path, train: annbench.TrainingSet) -> None:
        save_structure(self, folder, train)

    @classmethod
    def load(cls, folder: Path, train: annbench.TrainingSet) -> Self | None:
        return load_structure(cls, folder, train)
