"""NumPy's ufuncs on booleans and integers, where torch's trap, differ or are missing."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, where

_TOP_BIT = -(2**63)


def _divisor(b: Tensor) -> Tensor:
    """Replace those that would trap. Their remainder is zero, like that of one."""
    return b.masked_fill((b == 0) | (b == -1), 1)


def floor_quotient(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a // b``, and zero where ``b`` is."""
    return where(b == -1, -a, a // _divisor(b)) * (b != 0)


def floor_remainder(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a % b``, and zero where ``b`` is."""
    return a % _divisor(b)


def _power(a: Tensor, b: Tensor) -> Tensor:
    if (b < 0).any():
        raise ValueError("Integers to negative integer powers are not allowed.")
    return a**b


def _bit_count(a: Tensor) -> Tensor:
    a = a - ((a >> 1) & 0x5555555555555555)
    a = (a & 0x3333333333333333) + ((a >> 2) & 0x3333333333333333)
    return (((a + (a >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56


def _as_unsigned(compare: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda a, b: compare(a ^ _TOP_BIT, b ^ _TOP_BIT)


_at_least = _as_unsigned(torch.ge)


def _shifted_right(a: Tensor, b: Tensor) -> Tensor:
    halved = (a >> 1) & ~_TOP_BIT
    return where(b == 0, a, halved >> (b - 1))


def _unsigned_divmod(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    rough = (((a >> 1) & ~_TOP_BIT) // b.clamp(min=1) << 1) * (b > 0)  # one too small at most
    quotient = (rough + _at_least(a - rough * b, b)) * (b != 0)
    return quotient, (a - quotient * b) * (b != 0)


def _unsigned_gcd(a: Tensor, b: Tensor) -> Tensor:
    for _ in range(3):  # Euclid's steps, until both fit a signed integer
        a, b = where(b == 0, a, b), _unsigned_divmod(a, b)[1]
    return where(b == 0, a, torch.gcd(a, b))


def _unsigned_lcm(a: Tensor, b: Tensor) -> Tensor:
    return _unsigned_divmod(a, _unsigned_gcd(a, b))[0] * b


def _on_magnitudes(kernel: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands: kernel(*(a.long().abs() for a in operands))


# These give the same bits for both signs.
ANY_SIGN: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["floor", "ceil", "trunc", "conjugate", "positive"], torch.clone),
    "invert": torch.bitwise_not,
    "bitwise_and": torch.bitwise_and,
    "bitwise_or": torch.bitwise_or,
    "bitwise_xor": torch.bitwise_xor,
    "left_shift": torch.bitwise_left_shift,
}
BOOLEAN: dict[str, Callable[..., Any]] = {"absolute": torch.clone}
SIGNED: dict[str, Callable[..., Any]] = {
    "floor_divide": floor_quotient,
    "remainder": floor_remainder,
    "divmod": lambda a, b: (floor_quotient(a, b), floor_remainder(a, b)),
    "fmod": lambda a, b: torch.fmod(a, _divisor(b)),
    "reciprocal": lambda a: a * (a.abs() == 1),
    "right_shift": torch.bitwise_right_shift,
    "sign": torch.sign,
    "power": _power,
    "gcd": _on_magnitudes(_unsigned_gcd),
    "lcm": _on_magnitudes(_unsigned_lcm),
    "bitwise_count": _on_magnitudes(_bit_count),
}
# These take their operands widened to the bits of uint64.
UNSIGNED: dict[str, Callable[..., Any]] = {
    "less": _as_unsigned(torch.lt),
    "less_equal": _as_unsigned(torch.le),
    "greater": _as_unsigned(torch.gt),
    "greater_equal": _at_least,
    **dict.fromkeys(["maximum", "fmax"], lambda a, b: where(_at_least(a, b), a, b)),
    **dict.fromkeys(["minimum", "fmin"], lambda a, b: where(_at_least(a, b), b, a)),
    "absolute": torch.clone,
    "sign": lambda a: a != 0,
    "reciprocal": lambda a: a == 1,
    "floor_divide": lambda a, b: _unsigned_divmod(a, b)[0],
    **dict.fromkeys(["remainder", "fmod"], lambda a, b: _unsigned_divmod(a, b)[1]),
    "divmod": _unsigned_divmod,
    # Powers modulo 2**64 repeat after 2**62 steps, or have become zero by then.
    "power": lambda a, b: a ** where(b < 0, b & (2**62 - 1) | 2**62, b),
    "right_shift": _shifted_right,
    "gcd": _unsigned_gcd,
    "lcm": _unsigned_lcm,
    "bitwise_count": _bit_count,
}
