"""Where a result goes that is much larger than its operands."""

from operator import mul

from communication.settings import settings

from ..distarray.array import DNDarray
from ..distarray.gates import strides_of
from ..layout.automatic import auto_axis
from ..layout.layout import Layout, split_layout

_TOLERATED_SHARES = 1.5


def _extent(x: DNDarray) -> int:
    """Return the size of ``x``, or that of the rows which it is cut from."""
    return max((x.size, *map(abs, map(mul, x.shape, strides_of(x) or ()))))


def spread_layout(layout: Layout, *operands: DNDarray) -> Layout:
    """Return ``layout``, or an even one if it would pile a large result on a few ranks.

    The dtype has no say, so that a mask lies like the values that it was computed from. A column
    counts as large as its matrix, which an update made from that column has to lie like.
    """
    shape, ranks = layout.shape, layout.grid.world
    if layout.is_replicated and settings.split == "auto":
        grows = all(layout.size > x.size for x in operands)
        return split_layout(shape, auto_axis(shape, ranks), ranks) if grows else layout
    small = settings.panel_bytes // 64
    if layout.size <= small or layout.is_everywhere:
        return layout
    allowed = _TOLERATED_SHARES * layout.size / ranks
    if layout.largest_piece <= max(small, allowed):
        return layout
    if any(2 * _extent(x) > layout.size for x in operands):
        return layout
    splits = [split_layout(shape, axis, ranks) for axis in (*layout.axes, *range(layout.ndim))]
    # The first axis is as good as any if its pieces are nearly even.
    return min(splits, key=lambda split: max(split.largest_piece, 1.1 * layout.size / ranks))
