"""Arguments in forms that can be hashed, and are equal only if they mean the same."""

from typing import Any

import numpy as np

_INDEX_TYPES = frozenset({int, type(None)})


def plain(value: Any) -> Any:
    """Return integers and tuples of them as Python's, and ``object`` for anything else."""
    if value is None or type(value) is int:
        return value
    if isinstance(value, np.integer):
        return int(value)
    return tuple(map(plain, value)) if type(value) is tuple else object


def frozen_key(key: Any) -> tuple | None:
    """Return a basic index with each slice as a tuple, or None for any other index."""
    items = []
    for item in key if type(key) is tuple else (key,):
        if type(item) is slice:
            item = item.start, item.stop, item.step
            if not _INDEX_TYPES.issuperset(map(type, item)) and object in (item := plain(item)):
                return None
        elif isinstance(item, np.integer):
            item = int(item)
        elif type(item) not in _INDEX_TYPES and item is not ...:
            return None
        items.append(item)
    return tuple(items)
