"""Arrays on the memory of other arrays, and the copies that stand in for views that cannot be."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from communication.buffers import Buffer, empty_beside, permuted

from ..layout.broadcasting import needed, stretched
from ..layout.grid import Grid
from ..layout.layout import Layout, Shape
from ..layout.plan import LOCAL, route
from . import kernels
from .aliasing import View
from .array import DNDarray, assemble
from .exchange import move_piece
from .pieces import beside, borrowed
from .remap import moved

# One entry per axis of an array, plus None for each new axis.
BasicKey = tuple[int | range | None, ...]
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
    return view_of(x, permuted(x._piece, axes), x.layout.projected(axes), strides)


def broadcast_onto(x: DNDarray, layout: Layout) -> DNDarray:
    """Return ``x`` broadcast to ``layout``: a read-only view, or detached if data has to travel."""
    wanted = needed(layout, x.shape)
    if x.ndim and route(x.layout, wanted).call != LOCAL:
        x = detached(moved(x, wanted), x)
    home, old, added = beside(x, layout), x._strides, layout.ndim - x.ndim
    if not home.holds:
        piece = empty_beside(x._piece, home.lshape)
    else:
        piece = move_piece(x._piece, x.layout, wanted, x.comm) if x.ndim else x._piece
        is_host = isinstance(piece, np.ndarray)
        piece = np.broadcast_to(piece, home.lshape) if is_host else piece.expand(home.lshape)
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


def is_basic(item: Any) -> bool:
    """Return whether one item of an index selects without an index array or a mask."""
    if item is None or item is ... or isinstance(item, slice):
        return True
    return isinstance(item, int | np.integer) and not isinstance(item, bool)


def _plainest(chosen: range) -> range:
    """Return the range with a step of one where the step makes no difference."""
    if len(chosen) > 1:
        return chosen
    return range(chosen.start, chosen.start + 1) if chosen else range(0)


def basic_key(items: Sequence[Any], shape: Shape) -> BasicKey:
    """Return basic index items checked, with every slice and the ellipsis as ranges."""
    used = sum(item is not None and item is not ... for item in items)
    if used > len(shape):
        raise IndexError(
            f"too many indices for array: array is {len(shape)}-dimensional, "
            f"but {used} were indexed"
        )
    dots = [i for i, item in enumerate(items) if item is ...] or [len(items)]
    if len(dots) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    key: list[int | range | None] = []
    axis = 0
    for item in (*items[: dots[0]], *[slice(None)] * (len(shape) - used), *items[dots[0] + 1 :]):
        if item is None:
            key.append(None)
            continue
        length = shape[axis]
        if isinstance(item, slice):
            key.append(_plainest(range(length)[item]))
        elif -length <= (index := operator.index(item)) < length:
            key.append(index % length)
        else:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")
        axis += 1
    return tuple(key)


class _Selection(NamedTuple):
    layout: Layout
    local_key: tuple | None  # None where this rank holds none of it
    strides: Strides


@lru_cache(maxsize=4096)
def _selection(source: Layout, key: BasicKey, strides: Strides, rank: int) -> _Selection:
    layout, boxes, steps = source, iter(source.box(rank)), iter(strides or (0,) * source.ndim)
    local: list[Any] = []
    axes: list[int | None] = []
    new_strides, axis = [], 0
    for item in key:
        if item is None:
            local.append(None)
            axes.append(None)
            new_strides.append(0)
            continue
        box, stride = next(boxes), next(steps)
        if isinstance(item, int):
            layout = layout.selected(axis, item)
            local.append(item - box.start)
            continue
        layout = layout.sliced(axis, item)
        first, last = (len(range(item.start, end, item.step)) for end in (box.start, box.stop))
        mine = item[first:last]
        local.append(
            slice(mine[0] - box.start, mine[-1] - box.start + 1, item.step) if mine else slice(0)
        )
        axes.append(axis)
        new_strides.append(stride * item.step)
        axis += 1
    local_key = (*local, ...) if layout.grid.members[rank] else None
    return _Selection(
        layout.projected(axes), local_key, None if strides is None else tuple(new_strides)
    )


def select(x: DNDarray, key: BasicKey) -> DNDarray:
    """Return the view for a key without negative steps. An integer leaves it with its owners."""
    layout, local_key, strides = _selection(x._home.layout, key, x._strides, x._home.comm.rank)
    piece = empty_beside(x._piece, (0,) * layout.ndim) if local_key is None else x._piece[local_key]
    return view_of(x, piece, layout, strides)


def slab(x: DNDarray, axis: int, start: int | None, stop: int | None) -> DNDarray:
    """Return the view of ``start:stop`` along one axis."""
    key = list(map(range, x.shape))
    key[axis] = _plainest(key[axis][start:stop])
    return select(x, tuple(key))


def ascending(key: BasicKey) -> tuple[BasicKey, tuple[int, ...]]:
    """Return the key with its negative steps turned round, and the result's axes that were."""
    kept = [item for item in key if not isinstance(item, int)]
    turned = tuple(axis for axis, item in enumerate(kept) if item is not None and item.step < 0)
    if turned:
        key = tuple(
            item[::-1] if isinstance(item, range) and item.step < 0 else item for item in key
        )
    return key, turned


def mirrored(x: DNDarray, axes: Sequence[int]) -> DNDarray:
    """Return ``x`` reversed along ``axes``, to read, with no message: the ranks turn round too."""
    layout, grid = x.layout, x.layout.grid
    cuts = list(layout.cuts)
    for axis in axes:
        cuts[axis] = tuple(x.shape[axis] - cut for cut in reversed(cuts[axis]))
    ranks = np.flip(grid.ranks, tuple(g for axis in axes for g in layout.orders[axis]))
    turned = Layout(tuple(cuts), Grid(ranks, grid.world, grid.names), layout.orders, layout.partial)
    return borrowed(kernels.call(np.flip, x._piece, tuple(axes)), turned, x)


def reversed_copy(x: DNDarray, axes: Sequence[int]) -> DNDarray:
    """Return a new array that is ``x`` reversed along ``axes``, and lies like ``x``."""
    return moved(mirrored(x, axes), x.layout)
