"""Broadcast an array to a larger shape, as a read-only view."""

import numpy as np

from communication.buffers import empty_beside

from ..distarray.array import DNDarray
from ..distarray.gates import read_piece, strides_of
from ..distarray.pieces import beside
from ..distarray.views import detached, view_of
from ..layout.broadcasting import needed, stretched
from ..layout.layout import Layout, Shape
from ..layout.plan import LOCAL, carrier
from .driver import move_piece
from .remap import moved


def broadcast_onto(x: DNDarray, layout: Layout) -> DNDarray:
    """Return ``x`` broadcast to ``layout``: a read-only view, or detached if data has to travel."""
    wanted = needed(layout, x.shape)
    if x.ndim and carrier(x.layout, wanted).call != LOCAL:
        x = detached(moved(x, wanted), x)
    home, old, added = beside(x, layout), strides_of(x), layout.ndim - x.ndim
    if not home.holds:
        piece = empty_beside(read_piece(x), home.lshape)
    else:
        piece = move_piece(read_piece(x), x.layout, wanted, x.comm) if x.ndim else read_piece(x)
        piece = np.broadcast_to(piece, home.lshape)
    if old is None:
        return view_of(x, piece, layout, None, writeable=False)
    kept = (step * (x.shape[axis] == layout.shape[added + axis]) for axis, step in enumerate(old))
    return view_of(x, piece, layout, (*[0] * added, *kept), writeable=False)


def broadcast_layout(x: DNDarray, shape: Shape) -> Layout:
    """Return the layout of ``x`` broadcast to ``shape``, or raise if it does not broadcast."""
    if x.ndim > len(shape) or np.broadcast_shapes(x.shape, shape) != shape:
        raise ValueError(f"cannot broadcast an array of shape {x.shape} to shape {shape}")
    return stretched(x.layout, shape)


def broadcast_view(x: DNDarray, shape: Shape) -> DNDarray:
    """Return a read-only view of ``shape``, or a detached copy if a split axis has to grow."""
    return broadcast_onto(x, broadcast_layout(x, shape))
