"""Where a new array goes: the ``split``, ``device`` and ``comm`` arguments."""

import operator
from enum import Enum
from typing import Any, Literal

from numpy.lib.array_utils import normalize_axis_index

from communication import MPI_WORLD, Communicator
from communication.settings import settings

from ..backend import device_name
from ..layout.automatic import auto_axis
from ..layout.layout import Layout, Shape, split_layout
from .aliasing import Order
from .home import DeviceOf, Home, home_at


class Default(Enum):
    """The value of a ``split`` that the caller has not named."""

    SPLIT = "default"

    def __repr__(self) -> str:
        return "<default>"


DEFAULT = Default.SPLIT
Split = int | Literal["auto"] | None | Default


def checked_shape(shape: Any) -> Shape:
    """Return an integer or a sequence of them as a shape."""
    is_sequence = hasattr(shape, "__len__") and getattr(shape, "ndim", None) != 0
    lengths = tuple(map(operator.index, shape)) if is_sequence else (operator.index(shape),)
    if min(lengths, default=0) < 0:
        raise ValueError("negative dimensions are not allowed")
    return lengths


def checked_axis(axis: Any, ndim: int) -> int:
    """Return the axis that a ``split`` or ``is_split`` names."""
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(
            f'split must be an axis number or None, or "auto", but it is {axis!r}; '
            "for several axes, use a Mesh"
        )
    return normalize_axis_index(operator.index(axis), ndim, "split")


def checked_split(split: Split, shape: Shape, comm: Any = None) -> int | None:
    """Return the axis to split, or None. The default applies only to arrays that have its axis."""
    chosen: Any = settings.split if split is DEFAULT else split
    if isinstance(chosen, str) and chosen == "auto":
        return auto_axis(shape, checked_comm(comm).size)
    if chosen is None or (split is DEFAULT and not -len(shape) <= chosen < len(shape)):
        return None
    return checked_axis(chosen, len(shape))


def checked_order(order: str | None, ndim: int) -> Order | None:
    """Return the memory order that "C" or "F" stands for."""
    if order not in (None, "C", "F", "c", "f"):
        raise ValueError(f"order must be 'C' or 'F', but it is {order!r}")
    return tuple(reversed(range(ndim))) if order in ("F", "f") and ndim > 1 else None


def checked_comm(comm: Any) -> Communicator:
    """Return the communicator for ours, an mpi4py one, or None for the world."""
    return MPI_WORLD if comm is None else Communicator(comm)


def _cut_like(model: Layout, shape: Shape) -> Layout | None:
    """Return the layout of ``shape`` cut as ``model`` is on its one split axis, if that fits."""
    if len(model.axes) != 1:
        return None
    (axis,) = model.axes
    fitting = [a for a, length in enumerate(shape) if length == model.shape[axis] > 1]
    if not fitting:
        return None
    chosen = axis if axis in fitting else fitting[0]
    axes = [axis if a == chosen else None for a in range(len(shape))]
    return model.resolved().projected(axes, shape)


def new_home(shape: Any, split: Split, device: Any, comm: Any) -> Home:
    """Return the home of a new array with even pieces, or with those of the ``device``'s array."""
    model = device.home if type(device) is DeviceOf and comm is None else None
    shape, comm = checked_shape(shape), model.comm if model else checked_comm(comm)
    layout = split_layout(shape, checked_split(split, shape, comm), comm.size)
    if model and split is DEFAULT and not layout.axes:
        layout = _cut_like(model.layout, shape) or layout
    return home_at(layout, comm, device_name(device))
