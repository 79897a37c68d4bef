"""Exact medians and quantiles. The result lies as that of a sum does.

Over axes that are not split they are local. Over split ones, long lanes stay where they are while
the ranks close in on the wanted elements by small reductions; many short lanes are resplit.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...backend import control
from ...distarray.array import DNDarray
from ...distarray.operation import operation
from ...movement.remap import deliver, replicated, resolved
from ...movement.reshape import reshaped
from ...patterns.operands import as_array, as_arrays, result_of
from ...patterns.ordering import in_order, order_without
from ...patterns.reduce import NO_VALUE, Axes
from .estimators import Median, Quantiles
from .summaries import summarise
from .weighted import weighted_quantiles

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]


def _axes(axis: Any, x: DNDarray) -> Axes:
    return tuple(range(x.ndim) if axis is None else sorted(normalize_axis_tuple(axis, x.ndim)))


def _finished(result: DNDarray, x: DNDarray, axes: Axes, keepdims: Any) -> DNDarray:
    result = resolved(result)
    if keepdims is not NO_VALUE and keepdims:
        leading = result.shape[: result.ndim - x.ndim + len(axes)]
        shape = (*leading, *(1 if axis in axes else n for axis, n in enumerate(x.shape)))
        result = reshaped(result, shape, copy=True)
    return result


def _median(function: Callable[..., Any], a: Any, axis: Any, out: Any, keepdims: Any) -> DNDarray:
    x = as_array(a)
    axes = _axes(axis, x)
    if x.size:
        result = summarise(x, axes, Median(), skips_nan=function is np.nanmedian)
        result = in_order(resolved(result), order_without(x, axes, False))
    else:
        result = result_of(function(np.empty(x.shape, x.dtype), axis if axis is None else axes), x)
    return deliver(_finished(result, x, axes, keepdims), out, "unsafe")


def _quantile(
    function: Callable[..., Any],
    a: Any,
    q: Any,
    axis: Any,
    out: Any,
    method: str,
    keepdims: Any,
    weights: Any,
) -> DNDarray:
    x, *given = as_arrays(a, *([] if weights is None else [weights]))
    is_weak, skips_nan = type(q) in (int, float), function in (np.nanquantile, np.nanpercentile)
    q = q if is_weak else control(replicated(as_array(q, x)))
    # On one element, NumPy raises its errors about the dtype, the method and ``q``.
    function(np.zeros(1, x.dtype), q, method=method, weights=np.ones(1) if given else None)
    axes = _axes(axis, x)
    fractions = np.asarray(
        np.true_divide(q, 100) if function in (np.percentile, np.nanpercentile) else q
    )
    if not x.size:
        hollow = np.empty(x.shape, x.dtype)
        result = result_of(function(hollow, q, axis if axis is None else axes, method=method), x)
    elif given:
        named = None if axis is None else normalize_axis_tuple(axis, x.ndim)
        result = weighted_quantiles(x, given[0], named, fractions, skips_nan)
    else:
        result = summarise(x, axes, Quantiles(fractions, method, is_weak), skips_nan)
    return deliver(
        _finished(result, x, axes, keepdims), out, "unsafe" if skips_nan else "same_kind"
    )


@operation
def median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> DNDarray:
    """Return the exact median over ``axis``. The elements of a long vector do not travel.

    Examples
    --------
    >>> float(dnd.median(dnd.array([9, 1, 4, 2], split=0)))
    3.0
    """
    return _median(np.median, a, axis, out, keepdims)


@operation
def nanmedian(
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: Any = NO_VALUE,
) -> DNDarray:
    """Return the :func:`median` of the elements that are not NaN."""
    return _median(np.nanmedian, a, axis, out, keepdims)


@operation
def quantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> DNDarray:
    """Return exact quantiles, found as :func:`median` is. With ``weights`` the lanes are sorted."""
    return _quantile(np.quantile, a, q, axis, out, method, keepdims, weights)


@operation
def percentile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> DNDarray:
    """Return the :func:`quantile` at ``q / 100``."""
    return _quantile(np.percentile, a, q, axis, out, method, keepdims, weights)


@operation
def nanquantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: Any = NO_VALUE,
    *,
    weights: Any = None,
) -> DNDarray:
    """Return the :func:`quantile` of the elements that are not NaN."""
    return _quantile(np.nanquantile, a, q, axis, out, method, keepdims, weights)


@operation
def nanpercentile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: Any = NO_VALUE,
    *,
    weights: Any = None,
) -> DNDarray:
    """Return the :func:`percentile` of the elements that are not NaN."""
    return _quantile(np.nanpercentile, a, q, axis, out, method, keepdims, weights)
