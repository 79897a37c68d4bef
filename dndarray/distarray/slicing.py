"""Basic indexing: the views that integers and slices pick, found with no message."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from communication.buffers import empty_beside

from ..layout.layout import Layout, Shape
from .array import DNDarray
from .views import Strides, view_of

# One entry per axis of an array, plus None for each new axis.
BasicKey = tuple[int | range | None, ...]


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
