"""Which arrays share memory, and which would share it in NumPy but cannot here.

A reversed slice or a reshape that moves data is a view in NumPy and a *detached copy* here. Rather
than let the two drift apart unseen, writing to the copy and reading it when stale are refused.
"""

from functools import lru_cache
from typing import NamedTuple
from weakref import WeakSet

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


class Storage:
    """The memory that an array and its views share."""

    __slots__ = ("__weakref__", "family", "generation", "stale")

    def __init__(self) -> None:
        self.family: WeakSet[Storage] | None = None  # all that would be one buffer in NumPy
        self.generation = 0
        self.stale = False

    def relative(self, generations_later: int) -> "Storage":
        """Return new storage for a copy of this one, or for its successor if negative."""
        if self.family is None:
            self.family = WeakSet([self])
        other = Storage()
        other.family, other.generation = self.family, self.generation + generations_later
        self.family.add(other)
        return other

    def refresh(self) -> None:
        """Raise if NumPy's view would have changed since this copy was made."""
        if self.stale:
            raise ValueError(
                "this array is a detached copy (made by a negative step, a reshape that moved "
                "data, or resplit_), and its source has been written since, so it is out of "
                "date. Call .copy() on it right after making it, or make it again."
            )

    def check_writeable(self) -> None:
        """Raise if a write here would not reach an array that it reaches in NumPy."""
        self.refresh()
        if any(other.generation < self.generation for other in self.family or ()):
            raise ValueError(
                "cannot write to a detached copy (made by a negative step, a reshape that moved "
                "data, or resplit_) while its source is alive: the source would not see the "
                "write. Assign to the source itself, as in x[::-1] = values, or call .copy() first."
            )

    def note_write(self) -> None:
        """Mark the related copies as out of date."""
        family, self.family = self.family, None
        for other in family or ():
            other.stale, other.family = other is not self, None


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
    ranked = sorted(long_axes, key=lambda axis: -strides[axis])
    if ranked == long_axes:
        return None
    return (*(axis for axis in range(len(shape)) if shape[axis] <= 1), *ranked)


def inverse(order: Order) -> Order:
    """Return the permutation that undoes ``order``."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))
