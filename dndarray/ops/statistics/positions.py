"""Where the extremes lie. Over a split axis, one Allreduce of (value, index) pairs."""

import operator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...distarray.array import DNDarray
from ...distarray.gates import home_of, read_piece
from ...distarray.operation import operation
from ...movement.remap import deliver
from ...patterns.operands import as_array
from ...patterns.reduce import NO_VALUE
from ...patterns.summaries import Summary, reduce_pieces

__all__ = ["argmax", "argmin"]

_ABSENT = -1


def _winner(beats: np.ufunc, first: Summary, second: Summary) -> Summary:
    """Choose as NumPy does: NaN beats every number, and the lower index wins a tie."""
    (i, a), (j, b) = first, second
    wins = np.where(a != a, (b != b) & (j < i), (b != b) | beats(b, a) | (a == b) & (j < i))
    wins = (i == _ABSENT) | wins & (j != _ABSENT)
    return np.where(wins, j, i), np.where(wins, b, a)


def position(find: Any, x: DNDarray, axis: Any, out: Any, keepdims: Any) -> DNDarray:
    """Return ``find(x, axis)`` for ``np.argmax`` or ``np.argmin``."""
    if axis is not None:
        axis = normalize_axis_index(operator.index(axis), max(x.ndim, 1))
    axes = tuple(range(x.ndim)) if axis is None or not x.ndim else (axis,)
    if any(x.shape[a] == 0 for a in axes):
        raise ValueError(f"attempt to get {find.__name__} of an empty sequence")
    piece, corner = read_piece(x), [part.start for part in x.lslices]

    def summarise() -> Summary:
        if len(axes) == 1:
            found = find(piece, axis=axes[0], keepdims=True)
            return found + corner[axes[0]], np.take_along_axis(piece, found, axes[0])
        place = np.unravel_index(int(find(piece)), piece.shape)
        value = piece[(*(slice(i, i + 1) for i in place), ...)]  # type: ignore[arg-type]
        index = np.ravel_multi_index(np.add(place, corner), x.shape) if x.ndim else 0
        return np.full(value.shape, index, np.intp, like=value), value

    keepdims = keepdims is not NO_VALUE and bool(keepdims)
    nothing = np.intp(_ABSENT), np.zeros(1, x.dtype)[0]
    merge = partial(_winner, np.greater if find is np.argmax else np.less)
    result = reduce_pieces(home_of(x), axes, keepdims, summarise, nothing, merge, lambda i, _: i)
    return deliver(result, out)


@operation
def argmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> DNDarray:
    """Return the global index of the first maximum along ``axis``."""
    return position(np.argmax, as_array(a), axis, out, keepdims)


@operation
def argmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> DNDarray:
    """Return the global index of the first minimum along ``axis``."""
    return position(np.argmin, as_array(a), axis, out, keepdims)
