"""Reversing, rotating and rolling. The result lies like the input, after one exchange at most."""

import operator
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...distarray.array import DNDarray
from ...distarray.gates import order_of, read_piece, strides_of
from ...distarray.operation import operation
from ...distarray.pieces import allocate
from ...distarray.slicing import select
from ...distarray.views import view_of
from ...movement.flipping import flipped
from ...movement.remap import assign, moved
from ...movement.reshape import reshaped
from ...patterns.operands import as_array
from .axes import swapaxes

__all__ = ["flip", "fliplr", "flipud", "roll", "rot90"]


@operation
def flip(m: Any, axis: Any = None) -> DNDarray:
    """Return a view that is reversed along some axes, as ``m[::-1]`` is."""
    m = as_array(m)
    named = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    if axes := [a for a in named if m.shape[a] > 1]:
        return flipped(m, axes)
    return view_of(m, read_piece(m), m.layout, strides_of(m))


def _flip_axis(m: DNDarray, axis: int) -> DNDarray:
    if m.ndim <= axis:
        raise ValueError(f"Input must be >= {axis + 1}-d.")
    return flip(m, axis)


@operation
def flipud(m: Any) -> DNDarray:
    """Return the array reversed along its first axis; see :func:`flip`."""
    return _flip_axis(as_array(m), 0)


@operation
def fliplr(m: Any) -> DNDarray:
    """Return the array reversed along its second axis; see :func:`flip`."""
    return _flip_axis(as_array(m), 1)


@operation
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> DNDarray:
    """Return the array after ``k`` quarter turns: a :func:`flip`, transposed if ``k`` is odd."""
    m, axes, turns = as_array(m), tuple(map(operator.index, axes)), int(k) % 4
    np.rot90(np.broadcast_to(False, m.shape), turns, axes)  # raises NumPy's errors
    turned = flip(m, ((), axes[1], axes, axes[0])[turns])
    return swapaxes(turned, *axes) if turns % 2 else turned


def _shifts(shift: Any, axis: Any, ndim: int) -> list[int]:
    """Return the total shift along each axis."""
    pairs = np.broadcast(np.asarray(shift), normalize_axis_tuple(axis, ndim, allow_duplicate=True))
    if pairs.ndim > 1:
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")
    totals = [0] * ndim
    for step, along in pairs:
        totals[operator.index(along)] += int(step)
    return totals


def _stretches(length: int, shift: int) -> list[tuple[range, range]]:
    """Return the target and source of each stretch that a roll along one axis keeps together."""
    shift %= length or 1
    body = range(shift, length), range(length - shift)
    return [body, (range(shift), range(length - shift, length))] if shift else [body]


@operation
def roll(a: Any, shift: Any, axis: Any = None) -> DNDarray:
    """Return the array shifted round. Only the slices that change their owner travel.

    Without ``axis``, an array that is not cut along its first axis is moved there and back.
    """
    a = as_array(a)
    if axis is None:
        rolled = reshaped(roll(reshaped(a, (a.size,)), shift, 0), a.shape)
        return rolled if rolled.layout is a.layout else moved(rolled, a.layout)
    result, pairs = allocate(a.layout, a.dtype, a, order_of(a)), []
    for block in product(*map(_stretches, a.shape, _shifts(shift, axis, a.ndim))):
        target, source = (tuple(stretch[side] for stretch in block) for side in (0, 1))
        pairs.append((select(result, target), select(a, source)))
    assign(*pairs)
    return result
