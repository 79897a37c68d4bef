"""What each mesh axis does to an array, and the layout that this means."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .cuts import cuts_of, even_sizes
from .grid import Grid
from .layout import Layout, Shape


def _make_plain(shard: "Shard | StridedShard") -> None:
    """Store Python's integers and tuples, so that placements compare and hash by value."""
    object.__setattr__(shard, "axis", operator.index(shard.axis))
    if shard.sizes is not None:
        object.__setattr__(shard, "sizes", tuple(map(operator.index, shard.sizes)))


@dataclass(frozen=True)
class Replicate:
    """The ranks along this mesh axis hold the same values."""


@dataclass(frozen=True)
class Partial:
    """The ranks along this mesh axis hold terms whose sum is the array."""


@dataclass(frozen=True)
class Shard:
    """The ranks along this mesh axis cut array axis ``axis``, evenly or into ``sizes``.

    Where several mesh axes cut one array axis, the earlier is the coarser. ``sizes`` on a finer
    one lists the pieces of one coarse block, or of all of them in order.
    """

    axis: int
    sizes: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        _make_plain(self)

    def __repr__(self) -> str:
        return f"Shard({self.axis}{'' if self.sizes is None else f', sizes={self.sizes}'})"


@dataclass(frozen=True)
class StridedShard:
    """A shard that is finer than later mesh axes on the same array axis.

    ``split_factor`` is the number of blocks into which those later mesh axes cut first.
    """

    axis: int
    split_factor: int
    sizes: tuple[int, ...] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        _make_plain(self)

    def __repr__(self) -> str:
        sizes = "" if self.sizes is None else f", sizes={self.sizes}"
        return f"StridedShard({self.axis}, split_factor={self.split_factor}{sizes})"


Placement = Replicate | Partial | Shard | StridedShard


def _checked(placements: Sequence[Placement], grid: Grid, ndim: int) -> list[Placement]:
    if not isinstance(placements, Sequence):
        raise TypeError(f"placements must be a list with one entry per mesh axis: {placements!r}")
    if len(placements) != len(grid.shape):
        raise ValueError(
            f"a mesh of shape {grid.shape} needs {len(grid.shape)} placements, one per axis, "
            f"but got {len(placements)}"
        )
    for g, placement in enumerate(placements):
        if not isinstance(placement, Placement):
            raise TypeError(
                f"the placement for mesh axis {g} must be Shard(axis), StridedShard(...), "
                f"Replicate() or Partial(), but it is {placement!r}"
            )
        if isinstance(placement, Shard | StridedShard) and not -ndim <= placement.axis < ndim:
            raise np.exceptions.AxisError(placement.axis, ndim, f"{placement} on mesh axis {g}")
    return list(placements)


def shard_orders(
    placements: Sequence[Placement], grid: Grid, ndim: int
) -> tuple[tuple[int, ...], ...]:
    """Return the mesh axes that cut each array axis, the coarsest first."""
    orders: list[list[int]] = [[] for _ in range(ndim)]
    for g, placement in reversed(list(enumerate(_checked(placements, grid, ndim)))):
        if not isinstance(placement, Shard | StridedShard):
            continue
        order = orders[placement.axis]
        factors = [grid.count(order[:i]) for i in range(len(order) + 1)]
        factor = placement.split_factor if isinstance(placement, StridedShard) else 1
        if factor not in factors:
            raise ValueError(
                f"{placement} on mesh axis {g} of a mesh of shape {grid.shape} is not a shard "
                f"order: later mesh axes cut array axis {placement.axis} so that split_factor can "
                f"only be one of {sorted(set(factors))}. A rank holds one box, not several stripes."
            )
        order.insert(factors.index(factor), g)
    return tuple(map(tuple, orders))


def _refined(blocks: list[int], placement: Shard | StridedShard, g: int, parts: int) -> list[int]:
    if placement.sizes is None:
        return [size for block in blocks for size in even_sizes(block, parts)]
    sizes = list(placement.sizes) * (len(blocks) if len(placement.sizes) == parts else 1)
    totals = [sum(sizes[i : i + parts]) for i in range(0, len(sizes), parts)]
    if len(sizes) != len(blocks) * parts or totals != blocks or min(sizes) < 0:
        lengths = blocks[0] if len(blocks) == 1 else blocks
        raise ValueError(
            f"{placement} on mesh axis {g} needs {parts} sizes, none negative, that add up to "
            f"{lengths}, the length that it cuts of array axis {placement.axis}"
        )
    return sizes


def placed_layout(shape: Shape, grid: Grid, placements: Sequence[Placement]) -> Layout:
    """Return the layout of an array of ``shape`` with one placement per grid axis."""
    orders = shard_orders(placements, grid, len(shape))
    cuts = []
    for length, order in zip(shape, orders, strict=True):
        sizes = [length]
        for g in order:
            sizes = _refined(sizes, placements[g], g, grid.shape[g])  # type: ignore[arg-type]
        cuts.append(cuts_of(sizes))
    partial = tuple(g for g, placement in enumerate(placements) if isinstance(placement, Partial))
    return Layout(tuple(cuts), grid, orders, partial)


def placements_of(layout: Layout) -> tuple[Placement, ...]:
    """Return the placements from which :func:`placed_layout` makes the same boxes."""
    grid = layout.grid
    placements: list[Placement] = [
        Partial() if g in layout.partial else Replicate() for g in range(len(grid.shape))
    ]
    for axis in layout.axes:
        order, blocks = layout.orders[axis], [layout.shape[axis]]
        for level, g in enumerate(order):
            actual = np.diff(layout.cuts[axis][:: grid.count(order[level + 1 :])]).tolist()
            is_even = actual == _refined(blocks, Shard(axis), g, grid.shape[g])
            sizes, blocks = None if is_even else tuple(actual), actual
            factor = grid.count([coarser for coarser in order[:level] if coarser > g])
            placements[g] = (
                StridedShard(axis, factor, sizes=sizes) if factor > 1 else Shard(axis, sizes)
            )
    return tuple(placements)
