"""NumPy's ufuncs on tensors, for the dtypes on which torch computes the same thing.

NumPy chooses the loop's dtypes and the inputs are cast first, since torch promotes differently.
Each function returns None where the host has to do the work.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from communication.buffers import TORCH_DTYPES, dtype_of

# Dtypes by their character. Torch has hardly any kernel for unsigned types wider than a byte.
INTEGERS, FLOATS, COMPLEX = "Bbhilq", "fd", "FD"
REALS, INEXACT = INTEGERS + "e" + FLOATS, FLOATS + COMPLEX

_SAME_NAMES = {
    REALS + COMPLEX: "subtract negative absolute",
    "?" + REALS + COMPLEX: "add multiply",
    "?" + REALS: "less less_equal greater greater_equal maximum minimum isnan isinf isfinite "
    "logical_and logical_or logical_xor logical_not",
    "?" + INTEGERS: "bitwise_and bitwise_or bitwise_xor",
    REALS: "square",
    FLOATS: "divide reciprocal sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh "
    "arcsin arccos arctan arcsinh arccosh arctanh arctan2 hypot floor ceil trunc copysign signbit "
    "fmax fmin nextafter logaddexp",
}
_ELEMENTWISE: dict[np.ufunc, tuple[Callable[..., Any], str]] = {
    getattr(np, name): (getattr(torch, name), chars)
    for chars, names in _SAME_NAMES.items()
    for name in names.split()
} | {
    np.equal: (torch.eq, "?" + REALS + COMPLEX),
    np.not_equal: (torch.ne, "?" + REALS + COMPLEX),
    np.invert: (torch.bitwise_not, "?" + INTEGERS),
    np.conjugate: (lambda z: z.conj_physical() if z.is_complex() else z.clone(), INEXACT),
    np.rint: (torch.round, FLOATS),
    np.power: (torch.pow, FLOATS),
    np.matmul: (torch.matmul, INEXACT),
}
# Each takes a tensor, an axis and whether to keep that axis.
_REDUCTIONS: dict[np.ufunc, tuple[Callable[..., Any], str]] = {
    np.add: (lambda t, a, keep: t.sum(a, keep, dtype=t.dtype), INTEGERS + INEXACT),
    np.multiply: (lambda t, a, keep: t.prod(a, keep, dtype=t.dtype), INTEGERS + FLOATS),
    np.maximum: (torch.amax, "?" + REALS),
    np.minimum: (torch.amin, "?" + REALS),
    np.logical_or: (torch.any, "?"),
    np.logical_and: (torch.all, "?"),
}
_SCANS = {np.add: torch.cumsum, np.multiply: torch.cumprod}


def as_tensor(value: Any, dtype: np.dtype, device: torch.device) -> torch.Tensor:
    """Return a tensor or a scalar as a tensor of ``dtype``."""
    if isinstance(value, torch.Tensor):
        return value.to(TORCH_DTYPES[dtype])
    return torch.from_numpy(np.array(value, dtype)).to(device)


def _delivered(result: torch.Tensor, out: Any) -> torch.Tensor:
    return result if out is None else out.copy_(result)


def elementwise(ufunc: np.ufunc, *inputs: Any, out: Any = None, **options: Any) -> Any:
    """Return ``ufunc(*inputs, out=out)``."""
    if ufunc not in _ELEMENTWISE or options:
        return None
    if ufunc is np.power and np.ndim(inputs[1]) == 0 and inputs[1] == 0.5:
        return None  # NumPy takes the root, which differs at minus infinity
    (kernel, chars), out = _ELEMENTWISE[ufunc], out[0] if isinstance(out, tuple) else out
    given = [
        dtype_of(value)
        if isinstance(value, torch.Tensor)
        else (type(value) if type(value) in (int, float, complex) else np.asarray(value).dtype)
        for value in inputs
    ]
    *dtypes, result_dtype = ufunc.resolve_dtypes((*given, None))
    fits_out = out is None or dtype_of(out) == result_dtype
    if not fits_out or any(dtype.char not in chars for dtype in dtypes):
        return None
    device = next(value.device for value in inputs if isinstance(value, torch.Tensor))
    try:
        tensors = [as_tensor(v, dtype, device) for v, dtype in zip(inputs, dtypes, strict=True)]
    except OverflowError:  # NumPy compares with integers of any size
        return None
    return _delivered(kernel(*tensors), out)


def reduce(
    ufunc: np.ufunc,
    piece: torch.Tensor,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: bool = False,
    **options: Any,
) -> Any:
    """Return ``ufunc.reduce`` over a non-empty tuple of axes, in the given dtype."""
    if ufunc not in _REDUCTIONS or options or dtype is None or not piece.numel():
        return None
    kernel, chars = _REDUCTIONS[ufunc]
    if not isinstance(axis, tuple) or not axis or (result := cast(piece, dtype)) is None:
        return None
    if dtype_of(result).char not in chars:
        return None
    for each in sorted((a % piece.ndim for a in axis), reverse=True):
        result = kernel(result, each, keepdims)
    return result


def accumulate(
    ufunc: np.ufunc, piece: torch.Tensor, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    """Return ``ufunc.accumulate`` in the given dtype."""
    if ufunc not in _SCANS or dtype is None or np.dtype(dtype).char not in INTEGERS + FLOATS:
        return None
    if (typed := cast(piece, dtype)) is None:
        return None
    return _delivered(_SCANS[ufunc](typed, axis, dtype=typed.dtype), out)


def cast(piece: torch.Tensor, dtype: Any, copy: bool = False) -> Any:
    """Return the piece with another dtype, unless NumPy would round or warn in its own way."""
    source, target = dtype_of(piece), np.dtype(dtype)
    is_plain = target.kind == "b" or np.can_cast(source, target, "same_kind")
    # Torch reaches half precision through single precision, and so rounds twice.
    if not is_plain or (target.char == "e" and source.char not in "ef"):
        return None
    return piece.to(TORCH_DTYPES[target], copy=copy)
