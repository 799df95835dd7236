"""The index that a run measures and that a user ships. docs/architecture.md has its design."""

from annbench.index.index import Index
from annbench.index.spec import Spec

__all__ = ["Index", "Spec"]
