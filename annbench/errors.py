"""The error that stands for bad input, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_MESSAGE = 800


class InputError(ValueError):
    """The user can mend this. The command line prints the message and exits with status 2."""

    def __init__(self, message: object) -> None:
        """A message may quote a file, so its middle is cut if it is long. The advice comes last."""
        text = str(message)
        if len(text) > _LONGEST_MESSAGE:
            half = _LONGEST_MESSAGE // 2
            text = f"{text[:half]} ... {text[-half:]}"
        super().__init__(text)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest match or else the choices."""
    choices = sorted(known)
    if nearest := get_close_matches(name, choices, n=1):
        hint = f"did you mean {nearest[0]!r}?"
    else:
        hint = f"choose from {', '.join(choices)}" if choices else "there are none"
    return InputError(f"unknown {kind} {name!r}; {hint}")
