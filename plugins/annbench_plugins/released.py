"""Opening the trees and graphs that 0.1.0 pickled, by building them again in the same shape."""

from typing import Any

import annbench
from annbench.kernels.released import released_index


class Migrating(annbench.Algorithm):
    def __setstate__(self, state: dict[str, Any]) -> None:
        if (released := released_index(state)) is None:
            vars(self).update(state)
            return
        structure, rows = released.structure, len(released.train.vectors)
        params: dict[str, Any] = (
            {} if self.name == "kd-tree" else {"copy_rows": released.copied_rows}
        )
        if self.name == "graph":
            params["degree"] = structure[1].shape[1]
        elif self.name == "kmeans-tree":
            _, _, sizes, _, copies = structure[2]
            params |= {"leaf_size": -(-rows // len(sizes)), "spill": copies > 1}
        else:
            params["leaf_size"] = int(structure[2][2].max())
            params |= {"trees": len(structure[1])} if self.name == "kd-forest" else {}
        type(self).__init__(self, released.train, **params)
