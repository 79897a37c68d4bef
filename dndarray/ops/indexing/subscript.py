"""``x[key]`` and ``x[key] = value``."""

from typing import Any

from ...core.array import DNDarray
from ...core.convert import as_array
from ...core.operation import operation
from ...core.views import is_basic
from .basic import read_basic, write_basic


@operation
def getitem(x: DNDarray, key: Any) -> DNDarray:
    """Return ``x[key]``."""
    items = key if isinstance(key, tuple) else (key,)
    if not all(map(is_basic, items)):
        raise IndexError("only integers, slices, ellipsis and None are valid indices")
    return read_basic(as_array(x), items)


@operation
def setitem(x: DNDarray, key: Any, value: Any) -> None:
    """Do ``x[key] = value``."""
    items = key if isinstance(key, tuple) else (key,)
    if not all(map(is_basic, items)):
        raise IndexError("only integers, slices, ellipsis and None are valid indices")
    write_basic(x, items, value)
