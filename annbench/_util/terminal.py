"""Text on its way to a terminal or a report."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: object) -> str:
    """One line in which control characters are spelt out, so that they cannot act."""
    if (line := str(text)).isprintable():
        return line
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in line)
