"""Whose code is running: the user's, a library's, Python's own or ours."""

import sys
import sysconfig
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from types import FrameType
from typing import Any

_OURS = Path(__file__).parents[1], Path(__file__).parents[2] / "communication"
_INSTALLED = {"site-packages", "dist-packages"}


class Author(Enum):
    """Who wrote a module."""

    USER, LIBRARY, PYTHON, OURS = range(4)


# The package that `-m` names is the user's, also if it is installed.
user_packages = {"__main__"}
_authors: dict[tuple[Any, Any], Author] = {}


def _classified(name: Any, file: Any) -> Author:
    path = Path(file) if isinstance(file, str) else None
    if path and any(map(path.is_relative_to, _OURS)):
        return Author.OURS
    if str(name).partition(".")[0] in user_packages:
        return Author.USER
    if path and _INSTALLED.intersection(path.parts):
        return Author.LIBRARY
    is_standard = not path or path.is_relative_to(sysconfig.get_path("stdlib"))
    return Author.PYTHON if is_standard else Author.USER


def author(namespace: dict[str, Any]) -> Author:
    """Return who wrote the module that has these globals."""
    key = namespace.get("__name__"), namespace.get("__file__")
    return _authors.get(key) or _authors.setdefault(key, _classified(*key))


def frames() -> Iterator[FrameType]:
    """Yield the running frames, from the caller's outwards."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def calling_library() -> str:
    """Return the library that the user's code has called, if it is a library that calls us."""
    library = ""
    for frame in frames():
        writer = author(frame.f_globals)
        if writer is Author.USER:
            break
        if writer is Author.LIBRARY:
            library = frame.f_globals["__name__"]
    return library.partition(".")[0]


def user_place() -> tuple[str, int]:
    """Return the file and the line that the user's code has reached."""
    own = (frame for frame in frames() if author(frame.f_globals) is Author.USER)
    return next(((frame.f_code.co_filename, frame.f_lineno) for frame in own), ("<unknown>", 0))
