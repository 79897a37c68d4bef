"""Reordering, adding and removing axes. All are views, and send nothing."""

from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...core.array import DNDarray
from ...core.convert import as_array
from ...core.operation import operation
from ...core.views import transposed

__all__ = ["matrix_transpose", "permute_dims", "swapaxes", "transpose"]


@operation
def transpose(a: Any, axes: Any = None) -> DNDarray:
    """Return a view with the axes in the given order, by default reversed."""
    a = as_array(a, partial=True)
    order = tuple(reversed(range(a.ndim))) if axes is None else normalize_axis_tuple(axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError("axes don't match array")
    return transposed(a, order)


@operation
def swapaxes(a: Any, axis1: int, axis2: int) -> DNDarray:
    """Return a view with two axes swapped."""
    a = as_array(a, partial=True)
    order = list(range(a.ndim))
    first, second = (
        normalize_axis_index(axis1, a.ndim, "axis1"),
        normalize_axis_index(axis2, a.ndim, "axis2"),
    )
    order[first], order[second] = second, first
    return transposed(a, order)


@operation
def matrix_transpose(x: Any, /) -> DNDarray:
    """Return a view with the last two axes swapped."""
    x = as_array(x, partial=True)
    if x.ndim < 2:
        raise ValueError(f"Input array must be at least 2-dimensional, but it is {x.ndim}")
    return swapaxes(x, -1, -2)


permute_dims = transpose
