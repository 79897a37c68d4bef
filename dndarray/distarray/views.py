"""Arrays on the memory of other arrays, and the copies that stand in for views that cannot be."""

from collections.abc import Sequence

from communication.buffers import Buffer

from ..layout.layout import Layout
from .aliasing import View
from .array import DNDarray, assemble
from .pieces import beside

Strides = tuple[int, ...] | None


def view_of(
    x: DNDarray, piece: Buffer, layout: Layout, strides: Strides, writeable: bool = True
) -> DNDarray:
    """Return an array on the memory of ``x``; ``strides`` are those of :class:`View`."""
    view = View(strides, False, writeable and (x._view is None or x._view.writeable))
    return assemble(piece, beside(x, layout), view, x._shared_storage())


def detached(copy: DNDarray, source: DNDarray) -> DNDarray:
    """Mark a new array as standing in for what NumPy would make a view of ``source``."""
    writeable = source._view is None or source._view.writeable
    copy._view, copy._storage = (
        View(copy._strides, False, writeable),
        source._shared_storage().relative(1),
    )
    return copy


def replace_contents(x: DNDarray, new: DNDarray) -> None:
    """Give ``x`` the memory and layout of ``new``; what shared its old memory is detached."""
    old, view = x._storage, x._view
    owned = view is None or view.owns_memory
    x._piece, x._home, x._view = new._piece, new._home, new._view
    if old is not None:
        x._storage = old.relative(-1 if owned else 1)
    if view is not None and not owned:
        x._view = View(new._strides, False, view.writeable)
    if hasattr(x, "_tensor"):
        del x._tensor


def transposed(x: DNDarray, axes: Sequence[int]) -> DNDarray:
    """Return a view with the axes in the given order."""
    strides = x._strides
    strides = None if strides is None else tuple(strides[axis] for axis in axes)
    return view_of(x, x._piece.transpose(axes), x.layout.projected(axes), strides)
