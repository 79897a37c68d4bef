"""The one choice between NumPy and torch for work on a piece.

Operations name a NumPy function. On host pieces it runs as it is. On device pieces its torch kernel
runs if there is one, and otherwise it runs on host copies: the host fallback.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from communication.buffers import Buffer, copy_into, device_copy, dtype_of, host_copy, tensor_view

from .torch_kernels import torch_kernel

# On the host torch is three to five times faster at these, and at running sums.
_FASTER_IN_TORCH: dict[np.ufunc, Callable[..., Any]] = {np.sin: torch.sin, np.cos: torch.cos}
SMALLEST_FOR_TORCH = 2**17


def _suits_torch(chars: str, *pieces: Any) -> bool:
    """Return whether these are host pieces of the given dtypes, and NumPy is not set to raise."""
    is_fit = all(isinstance(p, np.ndarray) and p.dtype.char in chars for p in pieces)
    return is_fit and "raise" not in np.geterr().values()


def _on_host(function: Callable[..., Any], device: torch.device, args: tuple, options: dict) -> Any:
    def fetched(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(fetched, value))
        return host_copy(value) if isinstance(value, torch.Tensor) else value

    result = function(*fetched(args), **{name: fetched(value) for name, value in options.items()})
    parts = [
        device_copy(np.asarray(part), device)
        for part in (result if isinstance(result, tuple) else (result,))
    ]
    if (out := options.get("out")) is not None:
        targets = out if isinstance(out, tuple) else (out,)
        parts = [target.copy_(part) for target, part in zip(targets, parts, strict=True)]
    return tuple(parts) if isinstance(result, tuple) else parts[0]


def call(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Run a NumPy function on pieces of either kind; the results are of the same kind."""
    for value in args:
        if isinstance(value, torch.Tensor):
            result = torch_kernel(function, args, options)
            return _on_host(function, value.device, args, options) if result is None else result
    return function(*args, **options)


def call_ufunc(ufunc: np.ufunc, size: int, *inputs: Any, out: tuple, **options: Any) -> None:
    """Run a ufunc on the pieces of arrays of ``size`` elements, by the faster library.

    The global size decides, so that the last bit of a result does not depend on the rank count.
    """
    is_candidate = size >= SMALLEST_FOR_TORCH and ufunc in _FASTER_IN_TORCH and not options
    if is_candidate and _suits_torch("d", *inputs, *out):
        if np.may_share_memory(inputs[0], out[0]):
            inputs = (inputs[0].copy(),)
        _FASTER_IN_TORCH[ufunc](
            tensor_view(inputs[0]).expand(out[0].shape), out=tensor_view(out[0])
        )
    else:
        call(ufunc, *inputs, out=out, **options)


def accumulate(ufunc: np.ufunc, size: int, piece: Buffer, axis: int, out: Buffer) -> None:
    """Scan a piece of an array of ``size`` elements into new memory, by the faster library."""
    is_candidate = ufunc is np.add and size >= SMALLEST_FOR_TORCH and axis == piece.ndim - 1
    if is_candidate and _suits_torch("lfd", piece, out) and piece.dtype == out.dtype:
        torch.cumsum(tensor_view(piece), axis, out=tensor_view(out))
    else:
        call(ufunc.accumulate, piece, axis=axis, dtype=dtype_of(out), out=out)


def cast(piece: Buffer, dtype: np.dtype) -> Buffer:
    """Return the piece with another dtype, or itself if it has that one."""
    return piece if dtype_of(piece) == dtype else call(np.ndarray.astype, piece, dtype)


def write(target: Buffer, source: Buffer) -> None:
    """Assign with broadcasting and NumPy's casts; the two may overlap."""
    if not isinstance(target, np.ndarray):
        target.copy_(cast(source, dtype_of(target)).clone())
    elif np.may_share_memory(target, source):
        target[...] = source
    else:
        copy_into(target, source)


def fill(target: Buffer, value: Any) -> None:
    """Set every element to a scalar, as NumPy's assignment does."""
    scalar = np.empty((), dtype_of(target))
    scalar[...] = value
    write(target, scalar if isinstance(target, np.ndarray) else device_copy(scalar, target.device))


def multiply_into(target: Buffer, a: Buffer, b: Buffer, accumulate: bool) -> None:
    """Set ``target`` to ``a @ b``, or add that to it. All three have one dtype."""
    if not accumulate:
        call(np.matmul, a, b, out=target)
    elif target.ndim == 2 and dtype_of(target).char in "fdFD":
        # NumPy has no product that adds to its output.
        tensors = [tensor_view(m) if isinstance(m, np.ndarray) else m for m in (target, a, b)]
        tensors[0].addmm_(*tensors[1:])
    else:
        call(np.add, target, call(np.matmul, a, b), out=target)
