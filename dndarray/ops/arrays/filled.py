"""Arrays of one value. Each rank allocates only its piece, and no message is sent."""

from typing import Any

import numpy as np

from ...core import kernels
from ...core.array import DNDarray
from ...core.convert import WEAK_SCALARS, as_array
from ...core.devices import device_name
from ...core.home import home_of
from ...core.operation import operation
from ...core.pieces import allocate, checked_dtype
from ...core.placing import DEFAULT, Split, checked_order, checked_shape, new_home
from ...core.remap import assign

__all__ = ["empty", "empty_like", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like"]


def _filled(x: DNDarray, value: Any) -> DNDarray:
    if type(value) in WEAK_SCALARS:
        kernels.fill(x._piece, np.full((), value, x.dtype))
    else:
        source = as_array(value, x)
        if np.broadcast_shapes(source.shape, x.shape) != x.shape:
            raise ValueError(
                f"could not broadcast input array from shape {source.shape} into shape {x.shape}"
            )
        assign((x, source))
    return x


@operation
def empty(
    shape: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Return an uninitialised array, cut evenly along ``split``."""
    home = new_home(shape, split, device, comm)
    return allocate(home.layout, checked_dtype(dtype), home, checked_order(order, home.layout.ndim))


@operation
def zeros(
    shape: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Return an array of zeros, cut evenly along ``split``."""
    return _filled(empty(shape, dtype, order, split=split, device=device, comm=comm), 0)


@operation
def ones(
    shape: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Return an array of ones, cut evenly along ``split``."""
    return _filled(empty(shape, dtype, order, split=split, device=device, comm=comm), 1)


@operation
def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Return an array of ``fill_value``, cut evenly along ``split``."""
    dtype = as_array(fill_value).dtype if dtype is None else dtype
    return _filled(empty(shape, dtype, order, split=split, device=device, comm=comm), fill_value)


@operation
def empty_like(
    prototype: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Return an uninitialised array that lies like a DNDarray ``prototype``, unless ``split`` is given."""
    x = as_array(prototype, partial=True)
    dtype, shape = (
        x.dtype if dtype is None else dtype,
        x.shape if shape is None else checked_shape(shape),
    )
    device = x.device if device is None else device_name(device)
    if order in ("K", "A"):
        order = "F" if x.flags.f_contiguous and not x.flags.c_contiguous else "C"
    if split is not DEFAULT or comm is not None or type(prototype) is not DNDarray:
        return empty(shape, dtype, order, split=split, device=device, comm=comm or x.comm)
    layout = x.layout.resolved().projected(
        [a if a < x.ndim else None for a in range(len(shape))], shape
    )
    for axis, length in enumerate(shape):
        layout = layout if layout.shape[axis] == length else layout.resized(axis, length)
    home = home_of(layout, x.comm, device) if shape else new_home((), None, device, x.comm)
    return allocate(home.layout, checked_dtype(dtype), home, checked_order(order, len(shape)))


@operation
def zeros_like(
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    **placing: Any,
) -> DNDarray:
    """Return zeros, placed as by :func:`empty_like`."""
    return _filled(empty_like(a, dtype, order, subok, shape, **placing), 0)


@operation
def ones_like(
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    **placing: Any,
) -> DNDarray:
    """Return ones, placed as by :func:`empty_like`."""
    return _filled(empty_like(a, dtype, order, subok, shape, **placing), 1)


@operation
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    **placing: Any,
) -> DNDarray:
    """Return an array of ``fill_value``, placed as by :func:`empty_like`."""
    return _filled(empty_like(a, dtype, order, subok, shape, **placing), fill_value)
