"""From an array in a file, or a part of it, to a distributed array."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..distarray.array import DNDarray
from ..distarray.gates import read_piece
from ..distarray.home import Home
from ..distarray.pieces import allocate, borrowed, checked_dtype
from ..layout.layout import Box, Shape
from .tiles import read_array


class Stored(NamedTuple):
    """An array in an open file.

    ``read`` fills an array with the elements at ascending ranges, and ``unit`` is the shape that
    it reads at least, such as a chunk. If ``is_fortran``, both are in terms of the transpose.
    """

    shape: Shape
    dtype: np.dtype
    unit: Shape
    read: Callable[[Sequence[range], np.ndarray], None]
    is_fortran: bool = False


def slices_of(ranges: Sequence[range]) -> Box:
    """Return ascending ranges, none of them empty, as an index."""
    return tuple(slice(chosen.start, chosen[-1] + 1, chosen.step) for chosen in ranges)


def selection(part: Any, shape: Shape) -> list[range | int]:
    """Return what a basic index picks along each axis."""
    items: list[Any] = list(part) if isinstance(part, tuple) else [] if part is None else [part]
    for item in items:
        is_integer = hasattr(item, "__index__") and not np.ndim(item) and type(item) is not bool
        if not (is_integer or isinstance(item, slice) or item is ...):
            raise TypeError(
                f"part takes integers, slices and ..., as in np.s_[10:20, 0], but got {item!r}"
            )
    items = [
        each if isinstance(each, slice) or each is ... else operator.index(each) for each in items
    ]
    np.broadcast_to(False, shape)[tuple(items)]  # NumPy's errors
    at = items.index(...) if ... in items else len(items)
    items[at : at + 1] = [slice(None)] * (len(shape) - len(items) + (... in items))
    return [range(n)[item] for n, item in zip(shape, items, strict=True)]


def _fill(x: DNDarray, stored: Stored, picked: list[range | int]) -> None:
    # The view has the file's axes in the file's order, also those that an integer removes.
    kept = iter(range(x.ndim))
    axes = [next(kept) if isinstance(item, range) else None for item in picked]
    piece = read_piece(x)[(*(None if axis is None else slice(None) for axis in axes), ...)]
    ranges = [item if isinstance(item, range) else range(item, item + 1) for item in picked]
    if stored.is_fortran:
        piece = piece.transpose(tuple(range(len(axes)))[::-1])
        axes, ranges = axes[::-1], ranges[::-1]
    turn = tuple(slice(None, None, 1 if chosen.step > 0 else -1) for chosen in ranges)

    def read(box: Box, out: np.ndarray) -> None:
        stored.read(
            [r[side][way] for r, side, way in zip(ranges, box, turn, strict=True)], out[turn or ...]
        )

    unit = tuple(max(1, n // abs(r.step)) for n, r in zip(stored.unit, ranges, strict=True))
    read_array(borrowed(piece, x.layout.projected(axes), x), unit, read)


def read_stored(
    stored: Stored, place: Callable[[Shape], Home], part: Any = None, dtype: Any = None
) -> DNDarray:
    """Return ``stored[part]`` in the home that ``place`` gives for its shape. Collective."""
    picked = selection(part, stored.shape)
    home = place(tuple(len(item) for item in picked if isinstance(item, range)))
    # A cast is the way to load numbers that arrays cannot hold, such as long doubles.
    is_cast = dtype is not None and stored.dtype.kind in "biufc"
    ndim = home.layout.ndim
    dtype = np.dtype(checked_dtype(dtype if is_cast else stored.dtype).name)  # without metadata
    order = tuple(range(ndim))[::-1] if stored.is_fortran and ndim > 1 else None
    with home.comm.together(stored.shape, stored.dtype.str):
        x = allocate(home.layout, dtype, home, order)
    _fill(x, stored, picked)
    return x
