"""Choose the layout of an elementwise result, and what each operand must look like for it."""

from functools import lru_cache

import numpy as np

from .layout import Layout, Shape, arranged


def stretched(layout: Layout, shape: Shape) -> Layout:
    """Return the layout broadcast to ``shape``; an axis that grows is cut evenly."""
    added = len(shape) - layout.ndim
    result = layout.projected((*[None] * added, *range(layout.ndim)), shape)
    for axis, length in enumerate(shape):
        if result.shape[axis] != length:
            result = result.resized(axis, length)
    return result


def needed(result: Layout, shape: Shape) -> Layout:
    """Return the layout in which an operand of ``shape`` broadcasts against each result piece."""
    added = result.ndim - len(shape)
    axes = [added + i if result.shape[added + i] == n else None for i, n in enumerate(shape)]
    return result.projected(axes, shape) if shape else arranged((), result.grid, ())


@lru_cache(maxsize=2048)
def common_layout(layouts: tuple[Layout, ...]) -> Layout:
    """Return the layout of the operand with the smallest largest piece, ties to the left.

    An operand that is cut only where it is broadcast has no pieces to keep, so it comes last.
    The pieces that the other operands must supply count too, so that a short split vector does not
    make a tall matrix change its split.
    """
    shape = np.broadcast_shapes(*(layout.shape for layout in layouts))

    def rating(layout: Layout) -> tuple:
        result, added = stretched(layout, shape), len(shape) - layout.ndim
        keeps_cuts = any(layout.shape[axis] == shape[added + axis] for axis in layout.axes)
        supplied = sum(needed(result, other.shape).largest_piece for other in layouts)
        supplied -= needed(result, layout.shape).largest_piece
        return not keeps_cuts, result.largest_piece + supplied, layout.is_replicated

    return stretched(min(layouts, key=rating), shape)
