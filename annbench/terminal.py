"""Text on its way to a terminal."""


def printable(text: object) -> str:
    """One line in which control characters are spelt out, so that they cannot act."""
    if (line := str(text)).isprintable():
        return line
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in line)
