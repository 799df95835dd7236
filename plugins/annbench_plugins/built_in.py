"""What the algorithms on our kernels share: saving, and opening what 0.1.0 pickled."""

from pathlib import Path
from typing import Any, Self

import annbench
from annbench.kernels.released import released_index
from annbench.kernels.storing import load_structure, save_structure


class BuiltIn(annbench.Algorithm):
    thread_safe = True

    def save(self, folder: Path, train: annbench.TrainingSet) -> None:
        save_structure(self, folder, train)

    @classmethod
    def load(cls, folder: Path, train: annbench.TrainingSet) -> Self | None:
        return load_structure(cls, folder, train)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if released := released_index(state):
            type(self).__init__(self, released.train, **released.build_params(self.name))
        else:
            vars(self).update(state)
