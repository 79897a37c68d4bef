"""The torch kernel of each NumPy function that has one. None stands for the host fallback."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from communication.buffers import dtype_of

from . import torch_ufuncs
from .torch_ufuncs import COMPLEX, INEXACT, REALS, as_tensor

_MOVABLE = "?" + REALS + COMPLEX


def _has(chars: str, *values: Any) -> bool:
    return all(isinstance(v, torch.Tensor) and dtype_of(v).char in chars for v in values)


def _where(condition: Any, *choices: Any) -> Any:
    if len(choices) != 2 or not _has("?", condition):
        return None
    dtype = np.result_type(*(dtype_of(v) if torch.is_tensor(v) else v for v in choices))
    if dtype.char not in _MOVABLE or any(type(v) is int and not 0 <= v < 128 for v in choices):
        return None
    return torch.where(condition, *(as_tensor(v, dtype, condition.device) for v in choices))


def _einsum(subscripts: Any, *operands: Any) -> Any:
    if not isinstance(subscripts, str) or not _has(INEXACT, *operands):
        return None
    if len({operand.dtype for operand in operands}) > 1:
        return None
    return torch.einsum(subscripts, *operands).resolve_conj().clone()


def _position(find: Callable[..., Any]) -> Callable[..., Any]:
    def kernel(piece: torch.Tensor, axis: int | None = None, keepdims: bool = False) -> Any:
        return find(piece, axis, keepdims) if _has(REALS, piece) else None

    return kernel


def _take_along_axis(piece: Any, indices: Any, axis: int) -> Any:
    if not _has(_MOVABLE, piece) or not _has("l", indices) or not piece.numel():
        return None
    return torch.take_along_dim(piece, indices % piece.shape[axis], axis)


def _flip(piece: torch.Tensor, axis: Any = None) -> Any:
    axes = range(piece.ndim) if axis is None else np.ravel(axis).tolist()
    return piece.flip(tuple(axes)) if _has(_MOVABLE, piece) else None


def _triangle(keep: Callable[..., Any]) -> Callable[..., Any]:
    return lambda piece, k=0: keep(piece, k) if _has(_MOVABLE, piece) and piece.ndim > 1 else None


_KERNELS: dict[Any, tuple[Callable[..., Any], str]] = {  # with the options that each understands
    np.ndarray.astype: (lambda piece, dtype: torch_ufuncs.cast(piece, dtype, copy=True), ""),
    np.broadcast_to: (torch.broadcast_to, ""),
    np.where: (_where, ""),
    np.einsum: (_einsum, ""),
    np.argmax: (_position(torch.argmax), "axis keepdims"),
    np.argmin: (_position(torch.argmin), "axis keepdims"),
    np.take_along_axis: (_take_along_axis, "axis"),
    np.flip: (_flip, "axis"),
    np.triu: (_triangle(torch.triu), "k"),
    np.tril: (_triangle(torch.tril), "k"),
}
_UFUNC_METHODS: dict[str, Callable[..., Any]] = {
    "reduce": torch_ufuncs.reduce,
    "accumulate": torch_ufuncs.accumulate,
}


def torch_kernel(function: Callable[..., Any], args: tuple, options: dict) -> Any:
    """Return the result of a NumPy function on tensors, or None to use the host fallback."""
    if isinstance(function, np.ufunc):
        return torch_ufuncs.elementwise(function, *args, **options)
    if isinstance(ufunc := getattr(function, "__self__", None), np.ufunc):
        method = _UFUNC_METHODS.get(function.__name__)
        return None if method is None else method(ufunc, *args, **options)
    kernel, understood = _KERNELS.get(function, (None, ""))
    if kernel is None or not options.keys() <= set(understood.split()):
        return None
    return kernel(*args, **options)
