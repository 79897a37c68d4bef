"""Notice a write to a gathered copy that a client library takes for the array's own memory."""

import sys
import warnings
import zlib
from types import FrameType
from typing import Any
from weakref import WeakSet

import numpy as np

from communication.calls import user_line

__all__ = ["LostWriteWarning"]


class LostWriteWarning(UserWarning):
    """A library gathered an array, and that copy was written. The array itself has not changed."""


class _Watched:
    """The base of a gathered copy and of all its views, and so the last of them to go."""

    def __init__(self, copy: np.ndarray, client: str) -> None:
        self._bytes, self.__array_interface__ = (
            copy.ravel("K").view(np.uint8),
            copy.__array_interface__,
        )
        self._checksum, self._client, self._line = zlib.crc32(self._bytes.data), client, user_line()
        self.is_known_as_copy = False

    def check(self) -> None:
        if self.is_known_as_copy:
            return
        before, self._checksum = self._checksum, zlib.crc32(self._bytes.data)
        if before != self._checksum:
            file, _, line = self._line.rpartition(":")
            message = (
                f"{self._client} gathered a DNDarray here, and that copy was then written, so the "
                "array has not changed. Write to the array itself (in xarray, to .data and not to "
                ".values), or assign the result: x[...] = f(x)"
            )
            warnings.warn_explicit(message, LostWriteWarning, file, int(line or 0))

    def __del__(self) -> None:
        self.check()


_copies: dict[int, WeakSet[_Watched]] = {}  # by the identity of the gathered array


def calling_client() -> str | None:
    """Return the installed library that has called into this package, or None for the user."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("dndarray", "numpy"):
            return package if "-packages" in frame.f_code.co_filename else None
        frame = frame.f_back
    return None


def watched(copy: np.ndarray, source: object, client: str) -> np.ndarray:
    """Return ``copy`` so that a write warns: when it is dropped, or at the next gather."""
    base = _Watched(copy, client)
    _copies.setdefault(id(source), WeakSet()).add(base)
    return np.asarray(base)


def note_known_copy(value: Any) -> None:
    """Stop watching a copy whose client has asked whether it shares memory, and been told no."""
    while isinstance(value, np.ndarray):
        value = value.base
    if isinstance(value, _Watched):
        value.is_known_as_copy = True


def check_copies(source: object) -> None:
    """Warn of writes to the copies of ``source`` that are still alive."""
    for key, copies in list(_copies.items()):
        if not copies:
            _copies.pop(key, None)
    for copy in list(_copies.get(id(source), ())):
        copy.check()
