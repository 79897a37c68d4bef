"""Reverse an array along some axes."""

from collections.abc import Sequence

import numpy as np

from ..distarray.array import DNDarray
from ..distarray.gates import read_piece
from ..distarray.pieces import borrowed
from ..layout.grid import Grid
from ..layout.layout import Layout
from .remap import moved


def mirrored(x: DNDarray, axes: Sequence[int]) -> DNDarray:
    """Return ``x`` reversed along ``axes``, to read, with no message: the ranks turn round too."""
    layout, grid = x.layout, x.layout.grid
    cuts = list(layout.cuts)
    for axis in axes:
        cuts[axis] = tuple(x.shape[axis] - cut for cut in reversed(cuts[axis]))
    ranks = np.flip(grid.ranks, tuple(g for axis in axes for g in layout.orders[axis]))
    turned = Layout(tuple(cuts), Grid(ranks, grid.world, grid.names), layout.orders, layout.partial)
    return borrowed(np.flip(read_piece(x), tuple(axes)), turned, x)


def reversed_copy(x: DNDarray, axes: Sequence[int]) -> DNDarray:
    """Return a new array that is ``x`` reversed along ``axes``, and lies like ``x``."""
    return moved(mirrored(x, axes), x.layout)
