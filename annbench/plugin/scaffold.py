"""A new plugin package: the example plugin under another name."""

import re
import shutil
from importlib.util import find_spec
from pathlib import Path

from annbench._util.atomic import write_atomically
from annbench.errors import InputError
from annbench.plugin.registry import load_registry

_FILES = (
    "README.md",
    "pyproject.toml",
    "annbench_example/__init__.py",
    "annbench_example/py.typed",
    "tests/test_example.py",
)
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_LONGEST_NAME = 40


def write_plugin(name: str, parent: Path) -> Path:
    """Write the package into the new folder `parent/name`."""
    words = re.split("[-_]", name.lower())
    snake = "_".join(words)
    _check_name(name, f"annbench_{snake}")
    renamed = {
        "_example": f"_{snake}",
        "Example": "".join(word.capitalize() for word in words),
        "example": name,
    }

    def rename(text: str) -> str:
        return re.sub("|".join(renamed), lambda match: renamed[match[0]], text)

    texts = {rename(file): rename((_example() / file).read_text("utf-8")) for file in _FILES}
    folder = parent / name
    try:
        folder.mkdir()
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    try:
        for file, text in texts.items():
            write_atomically(folder / file, text)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return folder


def _check_name(name: str, module: str) -> None:
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a plugin: start with a letter, and use up to {_LONGEST_NAME} "
            "ASCII letters, digits and inner hyphens or underscores, as in my-tree"
        )
    registry = load_registry()
    if holder := registry.algorithms.get(name):
        raise InputError(f"the algorithm name {name!r} is taken by {holder.package}")
    if name in registry.groups:
        raise InputError(f"{name!r} names a group of algorithms; choose another name")
    if find_spec(module):
        raise InputError(f"the package {module} is already installed; choose another name")


def _example() -> Path:
    """A checkout keeps it in plugins/, and the wheel carries it inside this package."""
    package = Path(__file__).parents[1]
    shipped = package / "example"
    return shipped if shipped.is_dir() else package.parent / "plugins" / "example"
