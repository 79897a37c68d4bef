"""Make an array from data that the user holds: whole on every rank, or one piece each."""

from typing import Any

import numpy as np
import torch

from communication.buffers import (
    Buffer,
    device_copy,
    dtype_of,
    host_copy,
    plain_tensor,
    tensor_view,
)

from . import kernels
from .aliasing import Order, View
from .array import DNDarray, assemble
from .convert import host_array
from .home import Home
from .pieces import allocate, checked_dtype


def local_data(value: Any, dtype: Any = None) -> Buffer:
    """Return the user's data as a NumPy array or a CUDA tensor, without a copy if that can be."""
    if isinstance(value, torch.Tensor) and value.is_cuda:
        tensor = plain_tensor(value)
        return tensor if dtype is None else kernels.cast(tensor, checked_dtype(dtype))
    return host_array(value._host if type(value) is DNDarray else value, dtype)


def device_of(data: Buffer) -> str:
    """Return the device that holds the result of :func:`local_data`."""
    return "cpu" if isinstance(data, np.ndarray) else str(data.device)


def copied(piece: Buffer, home: Home, order: Order | None = None) -> DNDarray:
    """Return the array whose piece here is a copy of ``piece``."""
    result = allocate(home.layout, dtype_of(piece), home, order)
    if home.holds and home.on_torch:
        result._piece.copy_(
            device_copy(piece, home.device) if isinstance(piece, np.ndarray) else piece
        )
    elif home.holds:
        result._piece[...] = host_copy(piece)
    return result


def shared(piece: Buffer, home: Home) -> DNDarray:
    """Return the array whose piece here is ``piece`` itself, or a copy from another device."""
    if device_of(piece) != home.device or tuple(piece.shape) != home.lshape:
        piece = copied(piece, home)._piece
    elif isinstance(piece, np.ndarray) and not piece.flags.writeable:
        piece = copied(piece, home)._piece  # ranks must agree on whether an array can be written
    elif home.on_torch and isinstance(piece, np.ndarray):
        piece = tensor_view(piece)
    # The ranks' pieces may differ in memory order.
    return assemble(piece, home, View(None, owns_memory=True))
