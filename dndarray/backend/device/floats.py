"""NumPy's ufuncs on real and complex floats, where torch's differ or are missing."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, view_as_complex, view_as_real, where


def _remainder(a: Tensor, b: Tensor) -> Tensor:
    rest = torch.fmod(a, b)
    adjusted = where((rest < 0) != (b < 0), rest + b, rest)
    return where(rest == 0, rest.copysign(b), adjusted)


def _sign_bit(a: Tensor) -> Tensor:
    return a.view(torch.int16) < 0 if a.dtype == torch.float16 else a.signbit()


def _with_sign(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype != torch.float16:  # whose NaN loses its sign on the way through singles
        return a.copysign(b)
    return (a.view(torch.int16) & 0x7FFF | b.view(torch.int16) & -0x8000).view(torch.float16)


def _cube_root(a: Tensor) -> Tensor:
    root = (a.double().abs() ** (1 / 3)).copysign(a)
    better = root - (root - a / (root * root)) / 3  # a third is not exact
    return where(better.isfinite(), better, root)


def _ldexp(a: Tensor, b: Tensor) -> Tensor:
    fraction, exponent = torch.frexp(a.double())
    total = (exponent + b.long().clamp(-4096, 4096)).clamp(-2000, 2000)
    for part in total // 2, total - total // 2:  # neither power overflows, and the first is exact
        fraction = fraction * ((part + 1023) << 52).view(torch.float64)
    return fraction


def _next_after(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype != torch.float16:
        return torch.nextafter(a, b)
    outwards = (b > a) == (a > 0)
    stepped = (a.view(torch.int16) + (2 * outwards - 1).short()).view(torch.float16)
    result = where(a == 0, torch.full_like(a, 2**-24).copysign(b), stepped)
    return where(a.isnan() | b.isnan(), a + b, where(a == b, a, result))


def _spacing(a: Tensor) -> Tensor:
    is_outwards = (a < 0) & (a.dtype != torch.float16)  # NumPy steps halves upwards
    beyond = torch.full_like(a, math.inf)
    return (_next_after(a, where(is_outwards, -beyond, beyond)) - a).masked_fill(
        a.isinf(), math.nan
    )


def _lexical(strictly: Callable[..., Tensor], last: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def compare(a: Tensor, b: Tensor) -> Tensor:
        is_decided = strictly(a.real, b.real) & ~a.imag.isnan() & ~b.imag.isnan()
        return is_decided | ((a.real == b.real) & last(a.imag, b.imag))

    return compare


def _by_parts(kernel: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands: view_as_complex(kernel(*map(view_as_real, operands)).contiguous())


def _complex_power(a: Tensor, b: Tensor) -> Tensor:
    of_zero = torch.zeros_like(b).masked_fill(~(b.real > 0), complex(math.nan, math.nan))
    return where(a == 0, of_zero, a**b).masked_fill(b == 0, 1)


def _complex_sign(a: Tensor) -> Tensor:
    parts, size = view_as_real(a), a.abs()[..., None]
    unit = where(size.isinf(), parts.sign() * parts.isinf(), parts / size.masked_fill(size == 0, 1))
    return view_as_complex(unit.contiguous())


_ELEMENTARY = (
    "divide reciprocal sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin "
    "arccos arctan arcsinh arccosh arctanh"
)
_REAL_ONLY = "arctan2 hypot floor ceil trunc fmod floor_divide logaddexp logaddexp2 frexp"
_at_least, _at_most = _lexical(torch.gt, torch.ge), _lexical(torch.lt, torch.le)

INEXACT: dict[str, Callable[..., Any]] = {
    name: getattr(torch, name) for name in _ELEMENTARY.split()
}
REAL: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _REAL_ONLY.split()},
    **dict.fromkeys(["deg2rad", "radians"], lambda a: a * (math.pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda a: a * (180 / math.pi)),
    "conjugate": torch.clone,
    "signbit": _sign_bit,
    "copysign": _with_sign,
    "fabs": torch.abs,
    "rint": torch.round,
    "float_power": torch.pow,
    "sign": lambda a: where(a.isnan(), a, a.sign()),
    "remainder": _remainder,
    "divmod": lambda a, b: (torch.floor_divide(a, b), _remainder(a, b)),
    "modf": lambda a: ((a - a.trunc()).masked_fill(a.isinf(), 0).copysign(a), a.trunc()),
    "heaviside": lambda a, b: where(a.isnan(), a, where(a == 0, b, (a > 0).to(a.dtype))),
    "cbrt": _cube_root,
    "ldexp": _ldexp,
    "nextafter": _next_after,
    "spacing": _spacing,
}
COMPLEX: dict[str, Callable[..., Any]] = {
    "add": _by_parts(torch.add),  # torch's own multiplies by 1 + 0j, which makes NaN of infinity
    "subtract": _by_parts(torch.sub),
    "rint": _by_parts(torch.round),
    "conjugate": torch.conj_physical,
    "sign": _complex_sign,
    **dict.fromkeys(["power", "float_power"], _complex_power),
    "less": _lexical(torch.lt, torch.lt),
    "less_equal": _at_most,
    "greater": _lexical(torch.gt, torch.gt),
    "greater_equal": _at_least,
    "maximum": lambda a, b: where(a.isnan() | _at_least(a, b), a, b),
    "minimum": lambda a, b: where(a.isnan() | _at_most(a, b), a, b),
    "fmax": lambda a, b: where(b.isnan() | _at_least(a, b), a, b),
    "fmin": lambda a, b: where(b.isnan() | _at_most(a, b), a, b),
}
