"""Arrays on the memory of other arrays."""

from collections.abc import Sequence

from ..backend import Piece
from ..layout.layout import Layout
from .aliasing import View
from .array import DNDarray, assemble
from .pieces import beside

Strides = tuple[int, ...] | None


def view_of(
    x: DNDarray, piece: Piece, layout: Layout, strides: Strides, writeable: bool = True
) -> DNDarray:
    """Return an array on the memory of ``x``; ``strides`` are those of :class:`View`."""
    view = View(strides, False, writeable and (x._view is None or x._view.writeable))
    return assemble(piece, beside(x, layout), view, x._shared_storage())


def transposed(x: DNDarray, axes: Sequence[int]) -> DNDarray:
    """Return a view with the axes in the given order."""
    strides = x._strides
    strides = None if strides is None else tuple(strides[axis] for axis in axes)
    return view_of(x, x._piece.transpose(axes), x.layout.projected(axes), strides)
