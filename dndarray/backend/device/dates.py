"""Dates and durations, as int64 counts of their unit."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from torch import Tensor, where

from .integers import floor_quotient, floor_remainder

NAT = -(2**63)
_DAY = 86400
_SECONDS = {"Y": Fraction(146097 * _DAY, 400), "M": Fraction(146097 * _DAY, 4800)}
_SECONDS |= {"W": Fraction(7 * _DAY), "D": Fraction(_DAY), "h": Fraction(3600), "m": Fraction(60)}
_SECONDS |= {f"{p}s": Fraction(1, 1000**i) for i, p in enumerate(["", *"munpfa"])}
_EPOCH = 719468  # days from 0000-03-01, from when on each leap day ends a year


def _first_days(months: Tensor) -> Tensor:
    year, month = (months + 1970 * 12 - 2) // 12, (months - 2) % 12
    return year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - _EPOCH


def _months(days: Tensor) -> Tensor:
    guess = days * 4800 // 146097  # by the mean month, and so one off at most
    return guess + (_first_days(guess + 1) <= days).long() - (_first_days(guess) > days).long()


def _scaled(counts: Tensor, old: Fraction, new: Fraction) -> Tensor:
    return counts * (old / new).numerator // (old / new).denominator


def in_unit(counts: Tensor, source: np.dtype, target: np.dtype) -> Tensor:
    """Return dates or durations in another unit, rounded down."""
    (old_unit, old_step), (new_unit, new_step) = map(np.datetime_data, (source, target))
    if "generic" in (old_unit, new_unit):
        return counts
    old, new = _SECONDS[old_unit] * old_step, _SECONDS[new_unit] * new_step
    month, day = _SECONDS["M"], _SECONDS["D"]
    if source.kind == "m" or (old_unit in "YM") == (new_unit in "YM"):
        result = _scaled(counts, old, new)
    elif old_unit in "YM":
        result = _scaled(_first_days(_scaled(counts, old, month)), day, new)
    else:
        result = _scaled(_months(_scaled(counts, old, day)), month, new)
    return where(counts == NAT, counts, result)


def _missing(a: Tensor, b: Tensor) -> Tensor:
    return (a == NAT) | (b == NAT)


def _or_else(kernel: Callable[..., Tensor], value: Any) -> Callable[..., Tensor]:
    return lambda a, b: kernel(a, b).masked_fill(_missing(a, b), value)


def _whole(durations: Tensor, result: Tensor) -> Tensor:
    return result.long().masked_fill((durations == NAT) | ~result.isfinite(), NAT)


def _times(a: Tensor, b: Tensor) -> Tensor:
    return _whole(a, a * b) if b.is_floating_point() else (a * b).masked_fill(a == NAT, NAT)


def _share(a: Tensor, b: Tensor) -> Tensor:
    if b.is_floating_point():
        return _whole(a, a / b)
    quotient = floor_quotient(a.abs(), b.abs()) * a.sign() * b.sign() * (b != NAT)
    return quotient.masked_fill((a == NAT) | (b == 0), NAT)


def _remainder(a: Tensor, b: Tensor) -> Tensor:
    return floor_remainder(a, b).masked_fill(_missing(a, b) | (b == 0), NAT)


_quotient = _or_else(floor_quotient, 0)
_ORDER = {"less": torch.lt, "less_equal": torch.le, "greater": torch.gt, "greater_equal": torch.ge}
# By the name of the ufunc, and where they matter the kinds of its loop.
KERNELS: dict[str, Callable[..., Any]] = {
    **{name: _or_else(compare, False) for name, compare in _ORDER.items()},
    "equal": _or_else(torch.eq, False),
    "not_equal": _or_else(torch.ne, True),
    "add": _or_else(torch.add, NAT),
    "subtract": _or_else(torch.sub, NAT),
    "maximum": _or_else(torch.maximum, NAT),
    "minimum": torch.minimum,
    "fmax": torch.maximum,
    "fmin": lambda a, b: torch.minimum(a - 1, b - 1) + 1,  # which wraps NaT round to the top
    "negative": torch.neg,
    "positive": torch.clone,
    "absolute": torch.abs,
    "sign": torch.sign,
    "sign to f": lambda a: a.sign().double().masked_fill(a == NAT, np.nan),  # since NumPy 2.5
    "isnat": lambda a: a == NAT,
    "isnan": lambda a: a == NAT,
    "isfinite": lambda a: a != NAT,
    "isinf": lambda a: a != a,
    **dict.fromkeys(["multiply mi", "multiply mf"], _times),
    **dict.fromkeys(["multiply im", "multiply fm"], lambda a, b: _times(b, a)),
    "divide": _share,
    "floor_divide": _share,
    "divide mm": _or_else(lambda a, b: a.double() / b.double(), np.nan),
    "floor_divide mm": _quotient,
    "remainder": _remainder,
    "divmod": lambda a, b: (_quotient(a, b), _remainder(a, b)),
}
