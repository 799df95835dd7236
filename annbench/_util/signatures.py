"""Reading the signature of a plugin's function."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """With its annotations as they are written: they may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.STRING)
