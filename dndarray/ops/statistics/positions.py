"""Where the extremes lie. Over a split axis, one Allreduce of (value, index) pairs."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from communication.buffers import Buffer

from ...distarray.array import DNDarray
from ...distarray.operation import operation
from ...movement.remap import deliver
from ...patterns.operands import as_array
from ...patterns.reduce import NO_VALUE
from ...patterns.summaries import reduce_pieces

__all__ = ["argmax", "argmin"]

_ABSENT = -1


def _winner(beats: np.ufunc, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Choose as NumPy does: NaN beats every number, and the lower index wins a tie."""
    a, b, is_earlier = first["value"], second["value"], second["index"] < first["index"]
    wins = np.where(a != a, (b != b) & is_earlier, (b != b) | beats(b, a) | (a == b) & is_earlier)
    wins = (first["index"] == _ABSENT) | wins & (second["index"] != _ABSENT)
    return np.where(wins, second, first)


def _first_largest(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _winner(np.greater, first, second)


def _first_smallest(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _winner(np.less, first, second)


def position(find: Any, x: DNDarray, axis: Any, out: Any, keepdims: Any) -> DNDarray:
    """Return ``find(x, axis)`` for ``np.argmax`` or ``np.argmin``."""
    if axis is not None:
        axis = normalize_axis_index(operator.index(axis), max(x.ndim, 1))
    axes = tuple(range(x.ndim)) if axis is None or not x.ndim else (axis,)
    if any(x.shape[a] == 0 for a in axes):
        raise ValueError(f"attempt to get {find.__name__} of an empty sequence")
    record = np.dtype([("index", np.intp), ("value", x.dtype)], align=True)
    corner = [part.start for part in x.lslices]

    def summarise(piece: Buffer) -> np.ndarray:
        if len(axes) == 1:
            found = find(piece, axis=axes[0], keepdims=True)
            value = np.take_along_axis(piece, found, axes[0])
            index = found + corner[axes[0]]
        else:
            place = np.unravel_index(int(find(piece)), tuple(piece.shape))
            value = piece[(*place, ...)]
            index = np.ravel_multi_index(np.add(place, corner), x.shape) if x.ndim else 0
        summary = np.zeros(np.shape(index), record)
        summary["index"], summary["value"] = index, value
        return summary

    result = reduce_pieces(
        x,
        axes,
        keepdims is not NO_VALUE and bool(keepdims),
        summarise,
        np.array((_ABSENT, 0), record),
        _first_largest if find is np.argmax else _first_smallest,
        lambda summary: summary["index"].copy(),
        on_host=False,
    )
    return deliver(result, out)


@operation
def argmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> DNDarray:
    """Return the global index of the first maximum along ``axis``."""
    return position(np.argmax, as_array(a), axis, out, keepdims)


@operation
def argmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> DNDarray:
    """Return the global index of the first minimum along ``axis``."""
    return position(np.argmin, as_array(a), axis, out, keepdims)
