"""Choose the edges of bins. Every rank gets the same ones, from a few reductions."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ...backend import Piece, control
from ...distarray.array import DNDarray
from ...movement.remap import replicated
from ...patterns.operands import as_array
from ...patterns.reduce import neutral
from ..order.quantiles import percentile
from ..order.shares import own_elements
from ..statistics.spread import std

Span = tuple[Any, Any]


def on_host(value: Any) -> Any:
    """Return an argument that is small by nature, with NumPy's arrays and scalars for ours."""
    if isinstance(value, DNDarray):
        return control(replicated(as_array(value)))[()]
    return [on_host(item) for item in value] if isinstance(value, list | tuple) else value


def summed(counts: Piece, x: DNDarray) -> Piece:
    """Return the sum over ranks of what each has counted in its own elements of ``x``."""
    return counts if x.layout.is_everywhere else x.comm.Allreduce(counts)


def _wider(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    span = np.empty_like(first)
    span["least"] = np.minimum(first["least"], second["least"])
    span["most"] = np.maximum(first["most"], second["most"])
    return span


def extremes(own: Piece, x: DNDarray) -> np.ndarray:
    """Return the least and the greatest of all ranks' ``own`` rows of ``x``, by one Allreduce.

    Where ``x`` has no elements the result has no rows, so it can stand in for the data.
    """
    if not x.size:
        return np.empty(own.shape, own.dtype)
    spans = np.empty(own.shape[1:] or 1, [("least", own.dtype), ("most", own.dtype)])
    for end, ufunc in ("least", np.minimum), ("most", np.maximum):
        spans[end] = control(ufunc.reduce(own)) if len(own) else neutral(ufunc, own.dtype)
    if not x.layout.is_everywhere:
        spans = x.comm.Allreduce(spans, _wider)
    return np.stack([spans["least"], spans["most"]]).reshape(2, *own.shape[1:])


def _distance(low: Any, high: Any) -> Any:
    """Return ``high - low``, which for integers need not fit their dtype."""
    if isinstance(low, np.integer) and isinstance(high, np.integer):
        return int(high) - int(low)
    return high - low


def _sqrt(x: DNDarray, extent: Any, span: Span) -> Any:
    return extent / np.sqrt(x.size)


def _sturges(x: DNDarray, extent: Any, span: Span) -> Any:
    return extent / (np.log2(x.size) + 1)


def _rice(x: DNDarray, extent: Any, span: Span) -> Any:
    return extent / (2 * x.size ** (1 / 3))


def _scott(x: DNDarray, extent: Any, span: Span) -> Any:
    return (24 * math.sqrt(math.pi) / x.size) ** (1 / 3) * on_host(std(x))


def _freedman_diaconis(x: DNDarray, extent: Any, span: Span) -> Any:
    lower, upper = on_host(percentile(x, [25, 75]))
    return 2 * (upper - lower) * x.size ** (-1 / 3)


def _auto(x: DNDarray, extent: Any, span: Span) -> Any:
    robust = max(_freedman_diaconis(x, extent, span), _sqrt(x, extent, span) / 2)
    return min(robust, _sturges(x, extent, span))


def _doane(x: DNDarray, extent: Any, span: Span) -> Any:
    n = x.size
    if n <= 2 or not (deviation := on_host(std(x))):
        return 0
    skewness = on_host((((x - x.mean()) / deviation) ** 3).mean())
    noise = np.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return extent / (1 + np.log2(n) + np.log2(1 + abs(skewness) / noise))


def _stone(x: DNDarray, extent: Any, span: Span) -> Any:
    n, ranked = x.size, np.sort(own_elements(x))
    if n <= 1 or not extent:
        return 0
    most, risks = max(100, math.isqrt(n)), []
    for bins in range(1, most + 1):
        edges = np.histogram_bin_edges(np.empty(0, x.dtype), bins, span)
        cuts = np.searchsorted(ranked, edges)
        cuts[0], cuts[-1] = 0, len(ranked)
        shares = summed(cuts[1:] - cuts[:-1], x) / n
        risks.append((2 - (n + 1) * float(shares @ shares)) / (extent / bins))
    if (best := int(np.argmin(risks)) + 1) == most:
        warnings.warn(
            "The number of bins estimated may be suboptimal.", RuntimeWarning, stacklevel=2
        )
    return extent / best


# Each gives the width of a bin from the data, their extent and the span of the histogram.
_WIDTHS: dict[str, Callable[[DNDarray, Any, Span], Any]] = {
    "auto": _auto,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": _rice,
    "scott": _scott,
    "sqrt": _sqrt,
    "stone": _stone,
    "sturges": _sturges,
}


def _estimated_count(x: DNDarray, rule: str, span: Span, ends: np.ndarray | None) -> int:
    if ends is None:
        x = x[(x >= span[0]) & (x <= span[1])]
        ends = extremes(own_elements(x), x)
    if not x.size:
        return 1
    low, high = span if span[0] != span[1] else (span[0] - 0.5, span[1] + 0.5)
    width = _WIDTHS[rule](x, _distance(*ends), (low, high))
    if not width:
        return 1
    return math.ceil(_distance(low, high) / (max(width, 1) if x.dtype.kind in "iu" else width))


def settled_bins(x: DNDarray, bins: Any, span: Any, is_weighted: bool) -> tuple[Any, Any]:
    """Return ``bins`` and ``range`` with which NumPy bins a part of ``x`` as it would all."""
    bins, span, ends = on_host(bins), on_host(span), None
    nothing, is_rule = np.empty(0, x.dtype), isinstance(bins, str)
    np.histogram_bin_edges(nothing, bins, span, nothing if is_weighted else None)  # NumPy's errors
    if span is None and x.size and (is_rule or not np.ndim(bins)):
        ends = extremes(own_elements(x), x)
        if not np.isfinite(ends).all():
            raise ValueError(f"autodetected range of [{ends[0]}, {ends[1]}] is not finite")
        span = tuple(ends)
    if is_rule:
        bins = _estimated_count(x, bins, span, ends) if x.size else 1
    return bins, span
