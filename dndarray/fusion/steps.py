"""The steps that are run on each tile: a call of NumPy, or a compiled loop over several nodes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np

from .arithmetic import is_native
from .graph import Axes, copy
from .nodes import Node, Place
from .parts import Part, Span

Cell = tuple[Span, ...]


def cells(
    places: Sequence[Place], work: Axes, lengths: Sequence[int]
) -> Iterator[tuple[Cell, list[Part]]]:
    """Cut the work into boxes in which each place is one array, and give its part for each."""
    parts = [part for place in places if len(place.parts) > 1 for part in place.parts]
    spans = [
        pairwise(sorted({0, length, *(end for part in parts for end in part.box[axis])}))
        if axis in work
        else [(0, 1)]
        for axis, length in enumerate(lengths)
    ]
    for cell in product(*spans):
        yield cell, [next(p for p in place.parts if _contains(p, cell)) for place in places]


def _contains(part: Part, cell: Cell) -> bool:
    return all(low <= first < high for (low, high), (first, _) in zip(part.box, cell, strict=True))


def _key(place: Place, part: Part, cell: Cell, tile_axis: int) -> tuple[list[Any], int | None]:
    """Return the index that gives a cell with all axes of the frame, and its item for the tile."""
    key: list[Any] = []
    next_axis, tiled = 0, None
    for (_, step, axis, _), origin in zip(place.access, part.origin, strict=True):
        if axis is None:
            key.append(origin)
            continue
        key += [None] * (axis - next_axis)
        first, last = cell[axis]
        next_axis, tiled = axis + 1, len(key) if axis == tile_axis else tiled
        key.append(slice(origin + step * first, origin + step * (last - 1) + 1, step))
    return key + [None] * (len(cell) - next_axis), tiled


def _where(condition: Any, x: Any, y: Any, out: Any) -> None:
    out[...] = np.where(condition, x, y)


def _numpy_function(node: Node) -> Any:
    function, axes = node.function, node.reduced
    if axes is None:
        return _where if function is np.where else function
    if isinstance(function, np.ufunc):
        return lambda x, out: copy(function.reduce(x, axes, node.dtype, keepdims=True), out)
    if not axes:
        return lambda x, out: copy(0, out)
    axis = axes[0] if len(axes) == 1 else None
    return lambda x, out: copy(function(x, axis, keepdims=True), out)


class NumPyStep:
    """One node, computed by NumPy. ``places`` are those of its operands, and then its own."""

    def __init__(
        self, node: Node, places: Sequence[Place], lengths: Sequence[int], tile_axis: int
    ) -> None:
        self._function = _numpy_function(node)
        self._cells = [
            (
                cell[tile_axis],
                [
                    (part.slot, *_key(place, part, cell, tile_axis), place.in_tile)
                    for place, part in zip(places, parts, strict=True)
                ],
            )
            for cell, parts in cells(places, node.work, lengths)
        ]

    def __call__(self, memory: list[Any], start: int, stop: int) -> None:
        for (low, high), operands in self._cells:
            if (first := max(low, start)) >= (last := min(high, stop)):
                continue
            views: list[Any] = []
            for slot, key, tiled, in_tile in operands:
                if tiled is not None and (in_tile or last - first < high - low):
                    key, whole = key.copy(), key[tiled]
                    origin = -start if in_tile else whole.start - whole.step * low
                    ends = origin + whole.step * first, origin + whole.step * (last - 1) + 1
                    key[tiled] = slice(*ends, whole.step)
                # NumPy has quicker loops for an operand that has no axes.
                is_scalar = not memory[slot].ndim and len(views) + 1 < len(operands)
                views.append(memory[slot] if is_scalar else memory[slot][tuple(key)])
            self._function(*views[:-1], out=views[-1])


def passes(nodes: Sequence[Node]) -> list[list[Node]]:
    """Return the nodes in order, with those that one compiled loop can compute together."""
    levels: dict[Node, int] = {}
    found: dict[tuple, list[Node]] = {}
    for node in nodes:
        native = is_native(node)
        levels[node] = max(
            (
                levels[each]
                + (not (native and is_native(each) and each.work == node.work and not each.reduced))
                for each in (*node.args, *node.after)
                if each.function
            ),
            default=0,
        )
        found.setdefault((levels[node], node.work if native else node), []).append(node)
    return [found[key] for key in sorted(found, key=lambda key: key[0])]
