"""The memory order that a whole array would have in NumPy, which all ranks know."""

from functools import lru_cache
from typing import NamedTuple

from ..layout.layout import Shape

Order = tuple[int, ...]


class View(NamedTuple):
    """How an array differs from a plain one, which owns its memory and is C-ordered on all ranks.

    ``strides`` are those that the whole array would have in one process, in elements. They are a
    global fact, unlike a piece's strides, and None where ranks may differ in memory order.
    """

    strides: tuple[int, ...] | None
    owns_memory: bool = False
    writeable: bool = True


@lru_cache(maxsize=1024)
def dense_strides(shape: Shape, order: Order | None = None) -> tuple[int, ...]:
    """Return the strides of dense memory whose axes run from slowest to fastest in ``order``."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis], step = step, step * max(shape[axis], 1)
    return tuple(strides)


@lru_cache(maxsize=1024)
def memory_order(shape: Shape, strides: tuple[int, ...] | None) -> Order | None:
    """Return the axes from slowest to fastest, or None if C order is as good as any."""
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    if strides is None or not all(strides[axis] for axis in long_axes):
        return None
    ranked = sorted(long_axes, key=lambda axis: -abs(strides[axis]))
    if ranked == long_axes:
        return None
    return (*(axis for axis in range(len(shape)) if shape[axis] <= 1), *ranked)


def inverse(order: Order) -> Order:
    """Return the permutation that undoes ``order``."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))
