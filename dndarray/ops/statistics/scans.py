"""Running sums and products.

The result lies like the input. Along a split axis each rank passes on one slice of totals.
"""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...distarray.array import DNDarray
from ...distarray.gates import order_of
from ...distarray.operation import operation
from ...distarray.pieces import allocate
from ...movement.remap import deliver
from ...patterns.operands import as_array
from ...patterns.scan import scan

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum"]


def _running(ufunc: np.ufunc, a: Any, axis: Any, dtype: Any, out: Any) -> DNDarray:
    x = as_array(a)
    if x.ndim != 1 and (axis is None or not x.ndim):
        x = x.reshape(-1)
    axis = 0 if axis is None else normalize_axis_index(operator.index(axis), x.ndim)
    if dtype is None and isinstance(out, DNDarray):
        dtype = np.result_type(x.dtype, out.dtype)
    return deliver(scan(ufunc, x, axis, dtype), out, "unsafe")


def _cumulative(
    ufunc: np.ufunc, a: Any, axis: Any, dtype: Any, out: Any, include_initial: bool
) -> DNDarray:
    x = as_array(a)
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` is required.")
    if not include_initial:
        return _running(ufunc, x, axis, dtype, out)
    totals = _running(ufunc, x, axis, dtype, None)
    axis = 0 if axis is None else operator.index(axis) % totals.ndim
    cuts = (0, *(cut + 1 for cut in totals.layout.cuts[axis][1:]))
    result = allocate(totals.layout.with_cuts(axis, cuts), totals.dtype, totals, order_of(totals))
    before = (slice(None),) * axis
    result[(*before, slice(1))], result[(*before, slice(1, None))] = ufunc.identity, totals
    return deliver(result, out, "unsafe")


@operation
def cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> DNDarray:
    """Return running totals along ``axis``, or of the flattened array.

    Examples
    --------
    >>> dnd.cumsum(dnd.array([3, 1, 4], split=0)).tolist()
    [3, 4, 8]
    """
    return _running(np.add, a, axis, dtype, out)


@operation
def cumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> DNDarray:
    """Return running products along ``axis``, or of the flattened array."""
    return _running(np.multiply, a, axis, dtype, out)


@operation
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> DNDarray:
    """Return running totals along ``axis``, led by a zero with ``include_initial``."""
    return _cumulative(np.add, x, axis, dtype, out, include_initial)


@operation
def cumulative_prod(
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> DNDarray:
    """Return running products along ``axis``, led by a one with ``include_initial``."""
    return _cumulative(np.multiply, x, axis, dtype, out, include_initial)
