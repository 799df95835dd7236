"""Writing Python in which every value is a literal, so that text cannot become code."""

import keyword
import math
from collections.abc import Mapping, Sequence
from typing import Any

WIDTH = 88


def call(start: str, arguments: Sequence[str], keywords: Mapping[str, Any]) -> str:
    words = [*arguments]
    for name, value in keywords.items():
        words.append(f"{name}={literal(value)}" if is_name(name) else f"**{literal({name: value})}")
    if len(line := f"{start}({', '.join(words)})") <= WIDTH:
        return line
    return "\n".join([f"{start}(", *(f"    {word}," for word in words), ")"])


def literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{literal(n)}: {literal(v)}' for n, v in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return ascii(value.item() if hasattr(value, "item") else value)


def is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)
