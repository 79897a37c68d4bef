"""Which ranks hold which cell of an array: all of a layout but its cut points.

A loop makes slices of ever new shapes, but they have few schemes. So whatever takes a table over
the ranks is worked out here, once, and the rest is arithmetic on cut points.
"""

from functools import cached_property, lru_cache

import numpy as np

from .grid import Grid
from .interning import Interned

Cell = tuple[int, ...]  # the number of a piece along each axis of the array
Orders = tuple[tuple[int, ...], ...]

_interned: "Interned[Scheme]" = Interned()


class Scheme:
    """A grid of ranks, and the role of each of its axes. Make one with :func:`scheme_of`."""

    def __init__(self, grid: Grid, orders: Orders, partial: tuple[int, ...]) -> None:
        self.grid, self.orders, self.partial = grid, orders, partial
        self.axes = tuple(axis for axis, order in enumerate(orders) if order)
        used = {*partial, *(g for order in orders for g in order)}
        self.replica_axes = tuple(g for g in range(len(grid.shape)) if g not in used)
        self.is_replicated = not self.axes and not partial and grid.size == grid.world
        self.is_everywhere = grid.count(self.replica_axes) == grid.world
        self.digest = hash((grid.digest, orders, partial))

    @cached_property
    def split(self) -> int | tuple[int, ...] | None:
        """One axis cut in rank order, None if replicated, and otherwise the split axes."""
        if self.is_replicated:
            return None
        if len(self.axes) == 1 and not self.partial:
            place = self.grid.position(self.orders[self.axes[0]])
            if np.array_equal(place, np.arange(self.grid.world)) and self.grid.members.all():
                return self.axes[0]
        return self.axes

    @cached_property
    def holders(self) -> np.ndarray:
        """The ranks of each cell: indexed by its number along each axis, then by replica."""
        order = [*(g for order in self.orders for g in order), *self.replica_axes, *self.partial]
        return self.grid.ranks.transpose(order).reshape(*map(self.grid.count, self.orders), -1)

    @cached_property
    def ranks_of(self) -> dict[Cell, tuple[int, ...]]:
        """The same as :attr:`holders`, in Python's integers."""
        *counts, copies = self.holders.shape
        rows = map(tuple, self.holders.reshape(-1, copies).tolist())
        return dict(zip(np.ndindex(*counts), rows, strict=True))

    @cached_property
    def cells(self) -> dict[int, Cell]:
        """The cell of each rank in the grid."""
        return {rank: cell for cell, ranks in self.ranks_of.items() for rank in ranks}

    @cached_property
    def speakers(self) -> frozenset[int]:
        """The ranks that hold the first replica of their piece or term."""
        return frozenset(self.grid.restricted(self.replica_axes, 0).ranks.ravel().tolist())

    @cached_property
    def replicas(self) -> list[int]:
        """Which replica each rank is and reads from, so that a move stays within its plane.

        Terms of a partial sum count as replicas: each term moves by itself.
        """
        grid, axes = self.grid, (*self.replica_axes, *self.partial)
        outside = np.arange(grid.world) % grid.count(axes)
        return np.where(grid.members, grid.position(axes), outside).tolist()


@lru_cache(maxsize=1024)
def scheme_of(grid: Grid, orders: Orders, partial: tuple[int, ...]) -> Scheme:
    """Return the one scheme in which ``orders[axis]`` are the grid axes that cut an array axis."""
    return _interned.canonical((grid, orders, partial), Scheme(grid, orders, partial))


@lru_cache(maxsize=1024)
def derived(
    scheme: Scheme,
    axes: tuple[int | None, ...],
    picked: tuple[tuple[int, int], ...] = (),
    summed: bool = False,
) -> Scheme:
    """Return the scheme whose axis ``i`` is cut like ``axes[i]``, or not at all for None.

    Only the ranks with the ``picked`` (axis, piece) pairs remain. Those that differ only on axes
    left out become replicas, or terms of a sum if ``summed``.
    """
    grid, orders = scheme.grid, scheme.orders
    for axis, piece in picked:
        grid = grid.restricted(orders[axis], piece)
    dropped = [g for axis in scheme.axes if summed and axis not in axes for g in orders[axis]]
    kept = tuple(() if axis is None else orders[axis] for axis in axes)
    return scheme_of(grid, kept, tuple(sorted([*scheme.partial, *dropped])))
