"""Tables that make equal values one object, for as long as something else refers to it."""

import threading
from collections.abc import Hashable
from functools import partial
from typing import Generic, TypeVar
from weakref import ref

Value = TypeVar("Value")


class Interned(Generic[Value]):
    """Like a ``WeakValueDictionary``, whose ``setdefault`` is slower and not safe for threads."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, ref[Value]] = {}
        self._lock = threading.RLock()

    def canonical(self, key: Hashable, complete: Value) -> Value:
        """Return the living value for ``key``, which becomes ``complete`` if there is none."""
        with self._lock:
            entry = self._entries.get(key)
            if entry is not None and (known := entry()) is not None:
                return known
            self._entries[key] = ref(complete, partial(self._forget, key))
        return complete

    def _forget(self, key: Hashable, dead: ref[Value]) -> None:
        with self._lock:
            if self._entries.get(key) is dead:
                del self._entries[key]
