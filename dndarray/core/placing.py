"""Where a new array goes: the ``split``, ``device`` and ``comm`` arguments."""

import operator
from enum import Enum
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from communication import MPI_WORLD, Communicator
from communication.settings import settings

from ..layout.layout import Shape, split_layout
from .aliasing import Order
from .devices import device_name
from .home import Home, home_of


class Default(Enum):
    """The value of a ``split`` that the caller has not named."""

    SPLIT = "default"

    def __repr__(self) -> str:
        return "<default>"


DEFAULT = Default.SPLIT
Split = int | None | Default


def checked_shape(shape: Any) -> Shape:
    """Return an integer or a sequence of them as a shape."""
    is_sequence = hasattr(shape, "__len__") and getattr(shape, "ndim", None) != 0
    lengths = tuple(map(operator.index, shape)) if is_sequence else (operator.index(shape),)
    if min(lengths, default=0) < 0:
        raise ValueError("negative dimensions are not allowed")
    return lengths


def checked_split(split: Split, ndim: int) -> int | None:
    """Return the axis to split, or None. The default applies only to arrays that have its axis."""
    if split is DEFAULT:
        axis = settings.split
        return axis % ndim if axis is not None and -ndim <= axis < ndim else None
    if split is None:
        return None
    if isinstance(split, bool) or not hasattr(split, "__index__"):
        raise TypeError(
            f"split must be an axis number or None, but it is {split!r}; "
            "for several axes, use a Mesh"
        )
    return normalize_axis_index(operator.index(split), ndim, "split")


def checked_order(order: str | None, ndim: int) -> Order | None:
    """Return the memory order that "C" or "F" stands for."""
    if order not in (None, "C", "F", "c", "f"):
        raise ValueError(f"order must be 'C' or 'F', but it is {order!r}")
    return tuple(reversed(range(ndim))) if order in ("F", "f") and ndim > 1 else None


def checked_comm(comm: Any) -> Communicator:
    """Return the communicator for ours, an mpi4py one, or None for the world."""
    return MPI_WORLD if comm is None else Communicator(comm)


def new_home(shape: Any, split: Split, device: Any, comm: Any) -> Home:
    """Return the home of a new array with even pieces."""
    shape, comm = checked_shape(shape), checked_comm(comm)
    layout = split_layout(shape, checked_split(split, len(shape)), comm.size)
    return home_of(layout, comm, device_name(device))
