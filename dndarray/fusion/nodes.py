"""The computations of a group on one rank, and where their values lie."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .graph import Access, Along, Axes
from .parts import Part, Span


class Place(NamedTuple):
    """Where values lie. The memory of a place ``in_tile`` holds only the current tile."""

    access: Access
    parts: Sequence[Part]
    in_tile: bool = False


class Node:
    """A function of other nodes, or without one a load. It varies along the axes of ``form``."""

    def __init__(
        self,
        function: Any,
        args: Sequence["Node"],
        dtype: np.dtype,
        form: Axes,
        reduced: Any = None,
    ) -> None:
        self.function, self.args, self.dtype = function, args, dtype
        self.work, self.reduced = form, reduced
        self.form = tuple(axis for axis in form if axis not in (reduced or ()))
        self.place: Any = None  # a Place, unless the value stays within a tile
        self.after: list[Node] = []  # those that must have read before this one writes


def tile_place(form: Axes, share: Sequence[Span], slot: int) -> Place:
    """Return the place of a tile's own memory, which has all axes of the frame."""
    access = tuple(Along(0, 1, axis) if axis in form else Along(0) for axis in range(len(share)))
    box = tuple((0, stop - start) for start, stop in share)
    return Place(access, [Part(box, slot, (0,) * len(share))], in_tile=True)
