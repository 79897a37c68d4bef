"""Sliding windows: a strided view of each piece and of the halo after it."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from communication.buffers import Buffer, empty_beside

from ...distarray.aliasing import dense_strides
from ...distarray.array import DNDarray, assemble
from ...distarray.gates import read_piece, strides_of
from ...distarray.operation import operation
from ...distarray.pieces import beside
from ...distarray.views import detached, view_of
from ...layout.borders import for_holders, widened
from ...layout.layout import Layout, Shape
from ...movement.window import window
from ...patterns.operands import as_array

__all__ = ["sliding_window_view"]


def _unfolded(piece: Buffer, axes: tuple[int, ...], lengths: Shape, writeable: bool) -> Buffer:
    if isinstance(piece, np.ndarray):
        slide: Any = np.lib.stride_tricks.sliding_window_view
        return slide(piece, lengths, axes, writeable=writeable)
    for axis, length in zip(axes, lengths, strict=True):
        piece = piece.unfold(axis, length, 1)
    return piece


def _starts_layout(layout: Layout, shape: Shape) -> Layout:
    """Return the layout in which each window lies with its first element."""
    for axis, length in enumerate(shape):
        inner = (min(cut, length) for cut in layout.cuts[axis][:-1])
        layout = layout.with_cuts(axis, (*inner, length))
    return layout


@operation
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> DNDarray:
    """Return all windows of a shape. Each lies with its first element, and takes no memory.

    Windows along whole axes are a true view. Along a split axis a halo travels, and the result is
    a detached copy.
    """
    x = as_array(x)
    lengths = tuple(map(operator.index, np.atleast_1d(window_shape)))
    stand_in = np.broadcast_to(False, x.shape)
    shape = np.lib.stride_tricks.sliding_window_view(stand_in, lengths, axis).shape  # or raises
    named = range(x.ndim) if axis is None else axis
    axes = normalize_axis_tuple(named, x.ndim, allow_duplicate=True)
    starts = _starts_layout(x.layout, shape[: x.ndim])
    layout = starts.projected((*range(x.ndim), *[None] * len(axes)), shape)
    home, strides = beside(x, layout), strides_of(x)
    halo = tuple((0, old - new) for old, new in zip(x.shape, starts.shape, strict=True))
    if layout.size and any(x.layout.parts(a) > 1 and halo[a][1] for a in axes):
        piece = window(x, for_holders(widened(starts, halo), starts), "empty")
        x, strides = detached(assemble(piece, home), x), dense_strides(x.shape)
    if home.holds:
        piece = _unfolded(read_piece(x), axes, lengths, writeable)
    else:
        piece = empty_beside(read_piece(x), home.lshape)
    strides = None if strides is None else (*strides, *(strides[a] for a in axes))
    return view_of(x, piece, layout, strides, writeable)
