"""Variance and standard deviation: one pass over the piece, and one Allreduce of summaries."""

import warnings
from typing import Any

import numpy as np

from ...backend import Piece
from ...distarray.array import DNDarray
from ...distarray.gates import home_of, read_piece
from ...distarray.operation import operation
from ...movement.remap import deliver
from ...patterns.elementwise import apply_ufunc, lined_up
from ...patterns.operands import as_array
from ...patterns.ordering import order_without
from ...patterns.reduce import NO_VALUE, checked_mask, reduced_axes
from ...patterns.summaries import Summary, reduce_pieces
from .means import count_of, is_given
from .moments import merged, no_moments, piece_moments

__all__ = ["std", "var"]


def _about_given_mean(
    x: DNDarray, mean: Any, axis: Any, ddof: float, keepdims: bool, where: Any
) -> DNDarray:
    squares = (abs(x - mean) ** 2).sum(axis, keepdims=keepdims, where=where)
    return squares / apply_ufunc(np.maximum, count_of(x, axis, keepdims, where) - ddof, 0)


def variance(
    x: DNDarray,
    axis: Any,
    dtype: Any,
    ddof: Any,
    keepdims: Any,
    where: Any,
    mean: Any,
    correction: Any,
    skip_nan: bool = False,
) -> DNDarray:
    """Return the variance for NumPy's arguments."""
    if correction is not NO_VALUE:
        if ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = correction
    ddof, keepdims = float(ddof), keepdims is not NO_VALUE and bool(keepdims)
    result_dtype = np.var(np.ones(1, x.dtype), dtype=dtype).dtype
    if skip_nan:
        where = (x == x) & checked_mask(where, x) if is_given(where) else x == x
    if mean is not NO_VALUE and mean is not None:
        return _about_given_mean(x, mean, axis, ddof, keepdims, where).astype(result_dtype)
    axes = reduced_axes(axis, x.ndim)
    working = np.result_type(np.float64 if x.dtype.kind in "biu" else x.dtype, result_dtype, "f4")
    mask = lined_up(checked_mask(where, x), x.layout) if is_given(where) else None

    piece = read_piece(x)

    def summarise() -> Summary:
        chosen = None if mask is None else np.broadcast_to(mask, piece.shape or (1,))
        return piece_moments(piece if x.ndim else piece[None], chosen, axes, working)

    def finish(count: Piece, shift: Piece, offset: Piece, squares: Piece) -> Piece:
        freedom = np.maximum(count - ddof, 0)
        if not freedom.all():
            warnings.warn("Degrees of freedom <= 0 for slice", RuntimeWarning, stacklevel=6)
            freedom = np.where(freedom == 0, np.nan if skip_nan else 0, freedom)
        with np.errstate(all="ignore"):
            return (squares / freedom).astype(result_dtype)

    nothing, order = no_moments(working), order_without(x, axes, keepdims)
    return reduce_pieces(home_of(x), axes, keepdims, summarise, nothing, merged, finish, order)


def root_of(variances: DNDarray) -> DNDarray:
    """Return standard deviations, of the dtype of the variances."""
    return apply_ufunc(np.sqrt, variances).astype(variances.dtype, copy=False)


@operation
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = NO_VALUE,
    correction: Any = NO_VALUE,
) -> DNDarray:
    """Return the variance over ``axis``."""
    result = variance(as_array(a), axis, dtype, ddof, keepdims, where, mean, correction)
    return deliver(result, out, "unsafe")


@operation
def std(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = NO_VALUE,
    correction: Any = NO_VALUE,
) -> DNDarray:
    """Return the standard deviation over ``axis``."""
    result = variance(as_array(a), axis, dtype, ddof, keepdims, where, mean, correction)
    return deliver(root_of(result), out, "unsafe")
