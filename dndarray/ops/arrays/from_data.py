"""Arrays from existing data."""

from typing import Any

import numpy as np

from communication.buffers import Buffer, dtype_of
from communication.calls import user_line

from ...core import kernels
from ...core.adopt import copied, device_of, local_data, shared
from ...core.aliasing import Order
from ...core.array import DNDarray
from ...core.convert import as_array, holds_arrays
from ...core.devices import device_name
from ...core.home import home_of
from ...core.operation import arguments_differ, operation
from ...core.pieces import allocate, checked_dtype
from ...core.placing import DEFAULT, Split, checked_comm, checked_order, checked_split, new_home
from ...core.remap import moved
from ...core.reshape import reshaped
from ...layout.cuts import cuts_of
from ...layout.layout import split_layout

__all__ = ["array", "asanyarray", "asarray", "astype", "copy"]

_NEEDS_COPY = "Unable to avoid copy while creating an array as requested."


def _order_for(order: str | None, x: DNDarray) -> Order | None:
    if order in ("A", "a"):
        order = "F" if x.flags.f_contiguous and not x.flags.c_contiguous else "C"
    return x._order if order in (None, "K", "k") else checked_order(order, x.ndim)


def _converted(x: DNDarray, dtype: np.dtype, order: Order | None, device: str) -> DNDarray:
    if device != x.device:
        return copied(kernels.cast(x._piece, dtype), home_of(x.layout, x.comm, device), order)
    result = allocate(x.layout, dtype, x, order)
    kernels.write(result._piece, x._piece)
    return result


@operation
def astype(
    x: Any,
    dtype: Any,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
    *,
    device: Any = None,
) -> DNDarray:
    """Return the array with another dtype, laid out like ``x``. Local."""
    x, dtype = as_array(x), checked_dtype(dtype)
    if casting != "unsafe":
        np.empty(0, x.dtype).astype(dtype, casting=casting)  # raises NumPy's error
    device, wanted = x.device if device is None else device_name(device), _order_for(order, x)
    if not copy and (dtype, device, wanted) == (x.dtype, x.device, x._order):
        return x
    return _converted(x, dtype, wanted, device)


@operation
def copy(a: Any, order: str = "K", subok: bool = False) -> DNDarray:
    """Return a copy that lies like ``a``; that of a partial sum is partial. Local."""
    a = as_array(a, partial=True)
    return _converted(a, a.dtype, _order_for(order, a), a.device)


def _from_array(
    x: DNDarray,
    dtype: Any,
    copy: bool | None,
    order: str | None,
    split: Split,
    device: Any,
    comm: Any,
) -> DNDarray:
    given = x
    if comm is not None and checked_comm(comm) is not x.comm:
        if not x.layout.is_replicated:
            raise ValueError(
                "a split array cannot change its communicator; use resplit(None) first"
            )
        x = shared(x._piece, new_home(x.shape, None, x.device, comm))
    if split is not DEFAULT and checked_split(split, x.ndim) != x.split:
        x = moved(x, split_layout(x.shape, checked_split(split, x.ndim), x.comm.size))
        copy = False if copy is False else None
    x = astype(
        x,
        x.dtype if dtype is None else dtype,
        order or "K",
        copy=bool(copy) or x.comm is not given.comm,
        device=device,
    )
    if copy is False and x is not given:
        raise ValueError(_NEEDS_COPY)
    return x


def _joined(
    value: Any, dtype: Any, copy: bool | None, order: str | None, axis: int, device: Any, comm: Any
) -> DNDarray:
    """Return the array of the ranks' own pieces, after checking that they fit together."""
    comm = checked_comm(comm)
    with comm.together("is_split", axis):
        piece = local_data(value, dtype)
    shapes, dtypes = zip(*comm.allgather((tuple(piece.shape), dtype_of(piece))), strict=True)
    if odd := next((rank for rank, each in enumerate(dtypes) if each != dtypes[0]), 0):
        raise TypeError(
            f"pieces joined with is_split={axis} at {user_line()} must have one dtype, but rank 0 has "
            f"{dtypes[0]} and rank {odd} has {dtypes[odd]}. Pass dtype= to convert them."
        )
    split = checked_split(axis, len(shapes[0]))
    assert split is not None
    sections = [(len(shape), shape[:split], shape[split + 1 :]) for shape in shapes]
    if odd := next((rank for rank, each in enumerate(sections) if each != sections[0]), 0):
        raise ValueError(
            f"pieces joined with is_split={axis} at {user_line()} must match on every other axis, but rank 0 "
            f"has shape {shapes[0]} and rank {odd} has {shapes[odd]}. "
            "Set is_split to the axis on which the pieces differ."
        )
    layout = split_layout(shapes[0], split, comm.size).with_cuts(
        split, cuts_of(s[split] for s in shapes)
    )
    home = home_of(layout, comm, device_of(piece) if device is None else device_name(device))
    if not copy and order in (None, "K", "A"):
        return shared(piece, home)
    with comm.together("is_split"):
        result = copied(
            piece, home, None if order in ("K", "A") else checked_order(order, layout.ndim)
        )
    return result


def _is_column_major(data: Buffer) -> bool:
    return isinstance(data, np.ndarray) and data.flags.f_contiguous and not data.flags.c_contiguous


@operation
@arguments_differ
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    split: Split = DEFAULT,
    is_split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Return an array from data that every rank holds, or with ``is_split`` from each rank's piece.

    ``split`` names the axis to cut, and each rank copies only its part, with no message. With
    ``is_split`` the pieces are joined along that axis in rank order, which is collective. A
    DNDarray keeps its layout unless ``split`` is given.

    Examples
    --------
    >>> dnd.array([[1, 2], [3, 4]], split=1).split
    1
    """
    if is_split is not None:
        if split is not DEFAULT and split is not None:
            raise ValueError("pass split= for whole data or is_split= for pieces, but not both")
        return _joined(object, dtype, copy, order, is_split, device, comm)
    if type(object) is DNDarray or holds_arrays(object):
        x = as_array(object)
        if x.ndim < ndmin:
            x = reshaped(x, (1,) * (ndmin - x.ndim) + x.shape)
        return _from_array(x, dtype, copy, order, split, device, comm)
    data = local_data(object, dtype)
    data = data.reshape((1,) * (ndmin - data.ndim) + tuple(data.shape))
    home = new_home(data.shape, split, device_of(data) if device is None else device, comm)
    piece = data[(*home.box, ...)]
    if copy is False:
        if (
            isinstance(data, np.ndarray)
            and data.size
            and not np.may_share_memory(data, np.asarray(object, copy=False))
        ):
            raise ValueError(_NEEDS_COPY)
        return shared(piece, home)
    if order in (None, "K", "A"):
        order = "F" if _is_column_major(data) else "C"
    return copied(piece, home, checked_order(order, data.ndim))


@operation
def asarray(
    a: Any,
    dtype: Any = None,
    order: str | None = None,
    *,
    copy: bool | None = None,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Return a DNDarray as it is if nothing has to change, and otherwise do as :func:`array`.

    Other data is copied, unless ``copy=False`` asks for pieces that are views of it.
    """
    return array(a, dtype, copy=copy, order=order, split=split, device=device, comm=comm)


asanyarray = asarray
