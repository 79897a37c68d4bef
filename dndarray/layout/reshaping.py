"""The geometry of a reshape: when pieces can stay, and which boxes make up a flat range."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from .cuts import Cuts
from .layout import Layout, Shape, arranged

Bounds = list[tuple[int, int]]


@lru_cache(maxsize=1024)
def reshaped_in_place(layout: Layout, shape: Shape) -> Layout | None:
    """Return the layout of the pieces reshaped where they are, or None if data must move."""
    result = _with_same_cuts(layout, shape)
    if result is None and shape and all(layout.parts(axis) == 1 for axis in layout.axes):
        return reshape_target(layout, shape)  # one piece can take any shape
    return result


def _with_same_cuts(layout: Layout, shape: Shape) -> Layout | None:
    cuts: list[Cuts] = [(0, n) for n in shape]
    orders: list[tuple[int, ...]] = [()] * len(shape)
    grid = layout.grid
    for axis in layout.axes:
        before, length = math.prod(layout.shape[:axis]), layout.shape[axis]
        step = math.prod(layout.shape[axis + 1 :])
        # A cut survives on a new axis that starts at the same place in the flat order.
        starts = [j for j in range(len(shape)) if math.prod(shape[:j]) == before and not orders[j]]
        fitting = [j for j in starts if (shape[j] == 1) == (length == 1)]
        if not fitting or not layout.size:
            return None
        new_axis = fitting[0]
        new_step = math.prod(shape[new_axis + 1 :])
        if any(cut * step % new_step for cut in layout.cuts[axis]):
            return None
        cuts[new_axis] = tuple(cut * step // new_step for cut in layout.cuts[axis])
        orders[new_axis] = layout.orders[axis]
    return Layout(tuple(cuts), grid, tuple(orders), layout.partial)


def reshape_target(layout: Layout, shape: Shape) -> Layout:
    """Return where a reshape that moves data puts it: along the first axis that shares out well."""
    order = tuple(g for each in layout.orders for g in each)
    parts = layout.grid.count(order)
    roomy = [axis for axis, n in enumerate(shape) if n >= 4 * parts or (n and n % parts == 0)]
    axis = roomy[0] if roomy else int(np.argmax(shape))
    orders = tuple(order if a == axis else () for a in range(len(shape)))
    return arranged(shape, layout.grid, orders, layout.partial)


def flat_boxes(shape: Shape, start: int, stop: int) -> Iterator[Bounds]:
    """Yield, in order, the few boxes that hold the elements ``start`` to ``stop`` in C order."""
    if start >= stop:
        return
    if len(shape) == 1:
        yield [(start, stop)]
        return
    inner = math.prod(shape[1:])
    (first, head), (last, tail) = divmod(start, inner), divmod(stop, inner)
    if first == last:
        yield from ([(first, first + 1), *box] for box in flat_boxes(shape[1:], head, tail))
        return
    if head:
        yield from ([(first, first + 1), *box] for box in flat_boxes(shape[1:], head, inner))
        first += 1
    if first < last:
        yield [(first, last), *((0, n) for n in shape[1:])]
    yield from ([(last, last + 1), *box] for box in flat_boxes(shape[1:], 0, tail))


def flat_windows(shape: Shape, flat: Layout) -> list[np.ndarray]:
    """Return tables of bounds whose boxes, one after another, are each rank's flat piece."""
    boxes = [list(flat_boxes(shape, start, stop)) for start, stop in flat.bounds[:, 0].tolist()]
    tables = np.zeros((max(map(len, boxes)), len(boxes), len(shape), 2), np.int64)
    for rank, own in enumerate(boxes):
        if own:
            tables[: len(own), rank] = own
    return list(tables)
