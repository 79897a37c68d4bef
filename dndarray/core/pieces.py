"""Make arrays from pieces, and write to the pieces of arrays. All local."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from communication import Communicator, pool
from communication.buffers import (
    TORCH_DTYPES,
    Buffer,
    dense_copy,
    device_copy,
    host_copy,
    is_dense,
    permuted,
    unsupported,
)

from ..layout.layout import Layout, split_layout
from .aliasing import Order, View, dense_strides, inverse
from .array import DNDarray, assemble
from .home import Home, home_of


def checked_dtype(dtype: Any) -> np.dtype:
    """Return ``dtype`` as a NumPy dtype in native byte order, if arrays can have it."""
    if isinstance(dtype, torch.dtype):
        dtype = next((ours for ours, theirs in TORCH_DTYPES.items() if theirs == dtype), str(dtype))
    result = np.dtype(dtype)
    if result.newbyteorder("=") not in TORCH_DTYPES:
        raise unsupported(result)
    return result if result.isnative else result.newbyteorder("=")


def beside(like: DNDarray | Home, layout: Layout) -> Home:
    """Return the home with ``layout`` on the communicator and device of ``like``."""
    home = like if isinstance(like, Home) else like._home
    return home if home.layout is layout else home_of(layout, home.comm, home.device)


def replicated_home(shape: tuple[int, ...], comm: Communicator, device: str) -> Home:
    """Return the home of a replicated array."""
    return home_of(split_layout(shape, None, comm.size), comm, device)


def _owner_view(layout: Layout, order: Order | None) -> View | None:
    return None if order is None else View(dense_strides(layout.shape, order), owns_memory=True)


def allocate(
    layout: Layout, dtype: np.dtype, like: DNDarray | Home, order: Order | None = None
) -> DNDarray:
    """Return an uninitialised array, whose axes run from slowest to fastest in ``order``."""
    home = beside(like, layout)
    shape = home.lshape if order is None else tuple(home.lshape[axis] for axis in order)
    if dtype not in TORCH_DTYPES:
        raise unsupported(dtype)
    piece: Buffer
    if home.on_torch:
        piece = torch.empty(shape, dtype=TORCH_DTYPES[dtype], device=home.device)
    else:
        piece = pool.empty(shape, dtype)
    if order is not None:
        piece = permuted(piece, inverse(order))
    return assemble(piece, home, _owner_view(layout, order))


def wrap(piece: Any, layout: Layout, like: DNDarray | Home, order: Order | None = None) -> DNDarray:
    """Return the array whose piece here is ``piece``: new memory that nothing else refers to.

    The piece goes to the device of ``like``. It is copied if it is not dense in ``order``.
    """
    home = beside(like, layout)
    if not isinstance(piece, np.ndarray | torch.Tensor):
        piece = np.asarray(piece)
    if piece.shape != home.lshape:
        raise RuntimeError(f"a piece of shape {tuple(piece.shape)} does not fit {layout!r}")
    if order is not None:
        piece = permuted(piece, order)
    if isinstance(piece, np.ndarray):
        if piece.dtype not in TORCH_DTYPES:
            raise unsupported(piece.dtype)
        if home.on_torch:
            piece = device_copy(piece, home.device)
        elif not piece.flags.carray or min(piece.strides, default=0) < 0:
            piece = dense_copy(piece)
    elif not is_dense(piece):
        piece = dense_copy(piece)
    if order is not None:
        piece = permuted(piece, inverse(order))
    return assemble(piece, home, _owner_view(layout, order))


def build(
    layout: Layout, dtype: np.dtype, like: DNDarray | Home, compute: Callable[[], Any]
) -> DNDarray:
    """Return the array of the pieces that ``compute`` makes. Ranks with nothing to hold skip it."""
    home = beside(like, layout)
    return wrap(compute(), layout, home) if home.holds else allocate(layout, dtype, home)


def borrowed(piece: Buffer, layout: Layout, like: DNDarray | Home) -> DNDarray:
    """Return an array on memory of any order, for an operation to read and then drop."""
    return assemble(piece, beside(like, layout), View(None))


@contextmanager
def writing(x: DNDarray) -> Iterator[np.ndarray]:
    """Give the piece of ``x`` as a NumPy array to change, under the rules for views."""
    x._check_writeable()
    host = host_copy(x._piece)
    yield host
    if host is not x._piece:
        x._piece.copy_(device_copy(host, x.device))
    x._note_write()
