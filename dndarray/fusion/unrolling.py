"""Write out a short axis that is reduced, such as the three coordinates of a point.

Its sum is then plain arithmetic, and what uses the sum joins the same loop.
"""

from collections.abc import Sequence

import numpy as np

from .graph import Along, Axes
from .nodes import Node, Place

_LONGEST_AXIS, _MOST_NODES = 4, 256


def _without(axes: Axes, axis: int) -> Axes:
    return tuple(each for each in axes if each != axis)


def _fixed(place: Place | None, axis: int, index: int) -> Place | None:
    """Return the place of the elements at one index of an axis."""
    if place is None:
        return None
    steps = [along.step * (along.axis == axis) for along in place.access]
    parts = [
        part._replace(
            box=(*part.box[:axis], (0, 1), *part.box[axis + 1 :]),
            origin=tuple(
                start + step * index for start, step in zip(part.origin, steps, strict=True)
            ),
        )
        for part in place.parts
        if part.box[axis][0] <= index < part.box[axis][1]
    ]
    access = tuple(Along(0) if along.axis == axis else along for along in place.access)
    return Place(access, parts, place.in_tile)


def _short_axis(nodes: Sequence[Node], lengths: Sequence[int], tile_axis: int) -> int | None:
    for axis, length in enumerate(lengths):
        reductions = [node for node in nodes if axis in (node.reduced or ())]
        is_short = 1 < length <= _LONGEST_AXIS and length * len(nodes) <= _MOST_NODES
        is_arithmetic = all(isinstance(node.function, np.ufunc) for node in reductions)
        if is_short and is_arithmetic and axis != tile_axis and any(x.form for x in reductions):
            return axis
    return None


def unrolled(nodes: list[Node], lengths: Sequence[int], tile_axis: int) -> list[Node]:
    """Return nodes that do the same, and do not vary along a short axis if there is one."""
    if (axis := _short_axis(nodes, lengths, tile_axis)) is None:
        return nodes
    copies: dict[tuple[Node, int], Node] = {}
    made: dict[Node, list[Node]] = {node: [] for node in nodes}

    def at(node: Node, index: int) -> Node:
        key = node, index if axis in node.form else 0
        if key not in copies:
            copies[key] = Node(None, (), node.dtype, _without(node.form, axis))
            copies[key].place = _fixed(node.place, axis, key[1])
        return copies[key]

    def add(node: Node, args: list[Node], reduced: Axes | None) -> Node:
        made[node].append(
            new := Node(node.function, args, node.dtype, _without(node.work, axis), reduced)
        )
        new.after = [each for reader in node.after for each in made[reader]]
        return new

    for node in nodes:
        for index in range(lengths[axis] if axis in node.form else 1):
            if axis in (node.reduced or ()):
                new = at(node.args[0], 0)
                for later in range(1, lengths[axis]):
                    new = add(node, [new, at(node.args[0], later)], None)
                if others := _without(node.reduced, axis):
                    new = add(node, [new], others)
            else:
                new = add(node, [at(x, index) for x in node.args], node.reduced)
            new.place, copies[node, index] = _fixed(node.place, axis, index), new
    return [each for node in nodes for each in made[node]]
