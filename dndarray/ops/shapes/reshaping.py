"""Giving the elements another shape."""

from typing import Any

import numpy as np

from ...core.array import DNDarray
from ...core.convert import as_array
from ...core.operation import operation
from ...core.placing import checked_shape
from ...core.reshape import reshaped
from ...core.views import broadcast_view

__all__ = ["broadcast_to", "ravel", "reshape"]


def _is_column_major(a: DNDarray, order: str | None) -> bool:
    if order not in (None, "C", "F", "A"):
        raise ValueError(f"order must be 'C', 'F' or 'A', but it is {order!r}")
    return order == "F" or (order == "A" and a.flags.f_contiguous and not a.flags.c_contiguous)


@operation
def reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> DNDarray:
    """Return the elements in another shape: a view if every piece can stay where it is.

    Otherwise data moves, and the result is a detached copy.
    """
    a = as_array(a, partial=True)
    new_shape = np.broadcast_to(np.False_, a.shape).reshape(shape).shape  # fills in -1, or raises
    if _is_column_major(a, order):
        return reshaped(a.T, new_shape[::-1], copy).T
    return reshaped(a, new_shape, copy)


@operation
def ravel(a: Any, order: str = "C") -> DNDarray:
    """Return the elements in one dimension, as :func:`reshape` does."""
    a = as_array(a, partial=True)
    if order == "K":
        a, order = a.transpose(a._order or range(a.ndim)), "C"
    a = a.T if _is_column_major(a, order) else a
    return reshaped(a, (a.size,), None if a.flags.c_contiguous or a._strides is None else True)


@operation
def flatten(a: DNDarray, order: str = "C") -> DNDarray:
    """Return a copy in one dimension."""
    return ravel(a, order).copy()


@operation
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> DNDarray:
    """Return a read-only view of a larger shape. A split axis of length one is first sent round."""
    return broadcast_view(as_array(array), checked_shape(shape))
