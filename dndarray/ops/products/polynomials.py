"""Algebra on the coefficients of polynomials, which are small by nature and so replicated."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...distarray.array import DNDarray
from ...distarray.operation import operation
from ...movement.remap import replicated
from ...patterns.operands import anchor, as_array, holds_arrays, result_of

__all__ = [
    "poly",
    "poly1d",
    "polyadd",
    "polyder",
    "polydiv",
    "polyint",
    "polymul",
    "polysub",
    "roots",
]


def _on_host(value: Any) -> Any:
    is_ours = isinstance(value, DNDarray) or holds_arrays(value)
    return replicated(as_array(value)).copy() if is_ours else value


def _on_coefficients(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        like = anchor([*args, *kwargs.values()])
        like = as_array(0) if like is None else like
        result = function(*map(_on_host, args), **{k: _on_host(v) for k, v in kwargs.items()})
        if isinstance(result, tuple):
            return tuple(_returned(part, like) for part in result)
        return _returned(result, like)

    call.__name__ = call.__qualname__ = function.__name__
    call.__doc__ = f"Return :func:`numpy.{function.__name__}` of replicated coefficients."
    return operation(call)


def _returned(result: Any, like: DNDarray) -> Any:
    return result if isinstance(result, np.poly1d) else result_of(np.array(result), like)


poly, roots = _on_coefficients(np.poly), _on_coefficients(np.roots)
polyadd, polysub = _on_coefficients(np.polyadd), _on_coefficients(np.polysub)
polymul, polydiv = _on_coefficients(np.polymul), _on_coefficients(np.polydiv)
polyder, polyint = _on_coefficients(np.polyder), _on_coefficients(np.polyint)


class poly1d(np.poly1d):
    """NumPy's polynomial, with its coefficients on every rank. Calling it is :func:`polyval`."""

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        super().__init__(_on_host(c_or_r), r, variable)
