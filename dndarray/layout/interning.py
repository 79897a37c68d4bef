"""Tables that make equal values one object, for as long as something else refers to it."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar
from weakref import ref

Value = TypeVar("Value")

_LEAST_ROOM = 4096


class Interned(Generic[Value]):
    """Like a ``WeakValueDictionary``, but safe for threads, and with no callback per entry."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, ref[Value]] = {}
        self._room = _LEAST_ROOM
        self._lock = threading.RLock()

    def canonical(self, key: Hashable, complete: Value) -> Value:
        """Return the living value for ``key``, which becomes ``complete`` if there is none."""
        with self._lock:
            entries, mine = self._entries, ref(complete)
            if (known := entries.setdefault(key, mine)()) is None:
                entries[key], known = mine, complete
            if len(entries) > self._room:
                self._entries = {key: each for key, each in entries.items() if each() is not None}
                self._room = 2 * len(self._entries) + _LEAST_ROOM
        return known
