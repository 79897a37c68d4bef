"""Quantiles of weighted elements, by the inverted distribution function."""

from contextlib import nullcontext

import numpy as np

from communication.buffers import dense_copy

from ...distarray.array import DNDarray
from ...distarray.gates import home_of, read_piece
from ...distarray.pieces import allocate, wrap
from ...distarray.views import transposed
from ...movement.broadcasting import broadcast_view
from ...movement.remap import aligned, moved, replicated
from ...movement.reshape import reshaped
from ...patterns.elementwise import map_elements
from ...patterns.operands import result_of
from ...patterns.reduce import Axes
from ...patterns.scan import scan
from .searching import searchsorted
from .shares import as_lanes, lane_shares, with_whole_lanes
from .sorting import argsort
from .summaries import result_layout


def _spread_weights(weights: DNDarray, x: DNDarray, named: Axes | None) -> DNDarray:
    """Return a weight for each element of ``x``, from weights along the ``named`` axes."""
    if weights.shape != x.shape:
        if named is None:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        if weights.shape != tuple(x.shape[axis] for axis in named):
            raise ValueError(
                "Shape of weights must be consistent with shape of a along specified axis."
            )
        shape = tuple(n if axis in named else 1 for axis, n in enumerate(x.shape))
        weights = reshaped(transposed(weights, np.argsort(named).tolist()), shape)
    if (weights < 0).any():
        raise ValueError("Weights must be non-negative.")
    return broadcast_view(weights, x.shape)


def _of_one_lane(values: DNDarray, weights: DNDarray, q: np.ndarray, skips_nan: bool) -> np.ndarray:
    is_number = values == values
    has_nan, void = not is_number.all(), np.full(q.shape, np.nan)
    if has_nan and skips_nan:
        values, weights = values[is_number], weights[is_number]
        if not values.size:
            return void
    order = argsort(values)
    running = scan(np.add, weights[order], 0, np.float64)
    if not 0 < (total := float(running[-1])) < np.inf:
        raise ValueError("Weights included NaN, inf or were all zero.")
    if has_nan and not skips_nan:
        return void
    # The quantile 0 is the first element that has some weight.
    dtype = q.dtype if q.dtype.kind == "f" else np.dtype(np.float64)
    shares = map_elements(np.ndarray.astype, running / total, dtype=dtype)
    places = searchsorted(shares, np.maximum(q, np.finfo(dtype).smallest_subnormal, dtype=dtype))
    return replicated(values[order[map_elements(np.minimum, places, values.size - 1)]])


def _of_whole_lanes(
    x: DNDarray, weights: DNDarray, axes: Axes, q: np.ndarray, skips_nan: bool
) -> DNDarray:
    layout, function = (
        result_layout(x.layout, axes, q.shape),
        np.nanquantile if skips_nan else np.quantile,
    )
    result, own_weights = allocate(layout, x.dtype, x), read_piece(aligned(weights, x.layout))
    with x.comm.together() if not layout.is_everywhere else nullcontext():
        if home_of(result).holds:
            lanes, own_weights = as_lanes(read_piece(x), axes), as_lanes(own_weights, axes)
            result = wrap(
                function(lanes, q, -1, method="inverted_cdf", weights=own_weights), layout, x
            )
    return result


def weighted_quantiles(
    x: DNDarray, weights: DNDarray, named: Axes | None, q: np.ndarray, skips_nan: bool
) -> DNDarray:
    """Return the quantiles over the ``named`` axes. Lanes that stay split are sorted one by one."""
    axes = tuple(range(x.ndim) if named is None else sorted(named))
    weights, layout = _spread_weights(weights, x, named), result_layout(x.layout, axes, q.shape)
    if (whole := with_whole_lanes(x, axes)) is not None:
        result = _of_whole_lanes(whole, weights, axes, q, skips_nan)
    else:
        shares = [lane_shares(part, axes) for part in (x, aligned(weights, x.layout))]
        lanes, lane_weights = (wrap(dense_copy(share), matrix, x) for share, matrix in shares)
        values = np.empty((*q.shape, len(lanes)), x.dtype)
        for lane in range(len(lanes)):
            values[..., lane] = _of_one_lane(lanes[lane], lane_weights[lane], q, skips_nan)
        result = result_of(values.reshape(layout.shape), x)
    return result if result.layout is layout else moved(result, layout, overwrite=True)
