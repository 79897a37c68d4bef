"""One vocabulary for host memory (NumPy arrays) and device memory (torch tensors)."""

import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from . import pool

# An np.ndarray or a torch.Tensor. Both index alike, which their type stubs cannot say.
Buffer: TypeAlias = Any
Box: TypeAlias = tuple[slice, ...]

_STRIP = 32
_NAMES = (
    "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 "
    "float16 float32 float64 complex64 complex128"
)
TORCH_DTYPES: dict[np.dtype, torch.dtype] = {np.dtype(n): getattr(torch, n) for n in _NAMES.split()}
NUMPY_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}


def unsupported(dtype: object) -> TypeError:
    """Return the error for a dtype that NumPy and torch do not share."""
    return TypeError(f"dtype {dtype} is not supported; convert to one of: {_NAMES}")


def dtype_of(buffer: Buffer) -> np.dtype:
    """Return the NumPy dtype of either kind of buffer."""
    if isinstance(buffer, np.ndarray):
        return buffer.dtype
    if buffer.dtype not in NUMPY_DTYPES:
        raise unsupported(buffer.dtype)
    return NUMPY_DTYPES[buffer.dtype]


def whole_box(buffer: Buffer) -> Box:
    """Return the box of all elements."""
    return tuple(slice(0, n) for n in buffer.shape)


def is_dense(buffer: Buffer) -> bool:
    """Return whether the buffer is C-contiguous on this rank."""
    return buffer.flags.c_contiguous if isinstance(buffer, np.ndarray) else buffer.is_contiguous()


def permuted(buffer: Buffer, axes: Sequence[int]) -> Buffer:
    """Return a view with the axes in the given order."""
    return buffer.transpose(axes) if isinstance(buffer, np.ndarray) else buffer.permute(axes)


def empty_beside(like: Buffer, shape: tuple[int, ...], dtype: np.dtype | None = None) -> Buffer:
    """Return an uninitialised C-ordered buffer in the same memory as ``like``."""
    if isinstance(like, np.ndarray):
        return pool.empty(shape, like.dtype if dtype is None else dtype)
    return like.new_empty(shape, dtype=None if dtype is None else TORCH_DTYPES[dtype])


def tensor_view(array: np.ndarray) -> torch.Tensor:
    """Return a CPU tensor on the memory of an array that has no negative stride."""
    array = array.view(array.dtype.str)  # torch knows uint64, but not its alias ulonglong
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings():  # torch has no read-only tensors, and says so
        warnings.simplefilter("ignore", UserWarning)
        return torch.from_numpy(array)


def plain_tensor(tensor: torch.Tensor) -> torch.Tensor:
    """Return the tensor without autograd or lazy signs, so that its memory holds its values."""
    dtype_of(tensor)
    return tensor.detach().resolve_conj().resolve_neg()


def host_copy(buffer: Buffer) -> np.ndarray:
    """Return host memory as it is, and a copy of device memory."""
    if isinstance(buffer, np.ndarray):
        return buffer
    return plain_tensor(buffer).to("cpu", copy=True).numpy()


def device_copy(array: np.ndarray, device: str | torch.device) -> torch.Tensor:
    """Return a C-ordered copy of a host array on a device."""
    return tensor_view(np.array(array, order="C")).to(device)


def _transposed_axis(target: np.ndarray, source: Buffer) -> int | None:
    """Return the fastest axis of ``target``, if it is a slow one of ``source`` with much beside."""
    if not isinstance(source, np.ndarray) or source.shape != target.shape:
        return None
    long_axes = [axis for axis, length in enumerate(target.shape) if length > 1]
    axis = min(long_axes, key=lambda a: abs(target.strides[a]))
    is_slow = source.strides[axis] >= 1024 and any(0 < source.strides[a] < 64 for a in long_axes)
    return axis if is_slow else None


def copy_into(target: Buffer, source: Buffer) -> None:
    """Copy between buffers of one dtype and one kind that do not overlap."""
    if not isinstance(target, np.ndarray):
        target.copy_(source)
    elif target.nbytes < pool.SMALLEST_POOLED or (axis := _transposed_axis(target, source)) is None:
        target[...] = source
    else:  # in strips, so that each cache line of the source is used up while it is loaded
        for start in range(0, target.shape[axis], _STRIP):
            strip = (slice(None),) * axis + (slice(start, start + _STRIP),)
            target[strip] = source[strip]


def dense_copy(buffer: Buffer) -> Buffer:
    """Return a C-ordered copy."""
    copy = empty_beside(buffer, tuple(buffer.shape))
    copy_into(copy, buffer)
    return copy


def may_overlap(first: Buffer, second: Buffer) -> bool:
    """Return whether two buffers of one kind might share memory."""
    if isinstance(first, np.ndarray):
        return np.may_share_memory(first, second)
    spans = [tensor.untyped_storage() for tensor in (first, second)]
    return max(s.data_ptr() for s in spans) < min(s.data_ptr() + s.nbytes() for s in spans)
