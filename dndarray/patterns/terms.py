"""The elementwise operations under which a partial sum stays partial."""

import cmath
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..distarray.adopt import WEAK_SCALARS
from ..distarray.array import DNDarray
from ..distarray.gates import read_piece
from ..distarray.pieces import wrap
from .operands import as_array, stand_in


def _is_factor(value: Any) -> bool:
    if type(value) is DNDarray:
        return not value.ndim and not value.layout.partial and _is_factor(value.item())
    return (type(value) in WEAK_SCALARS or isinstance(value, np.number)) and cmath.isfinite(value)


def on_terms(ufunc: np.ufunc, inputs: Sequence[Any]) -> DNDarray | None:
    """Apply a linear operation to the terms of partial sums, or return None if it is not one."""
    terms = [value for value in inputs if type(value) is DNDarray and value.layout.partial]
    if not terms:
        return None
    first = terms[0]
    if ufunc in (np.add, np.subtract):
        is_linear = len(terms) == 2 and len({(x.layout, x.comm, x.dtype) for x in terms}) == 1
    elif ufunc is np.multiply:
        is_linear = any(map(_is_factor, inputs))
    elif ufunc is np.divide:
        is_linear = _is_factor(inputs[1]) and bool(inputs[1] != 0)
    else:
        is_linear = ufunc in (np.negative, np.positive)
    # Widening each term would undo the wrapping or rounding of their sum.
    if not is_linear or ufunc(*map(stand_in, inputs)).dtype != first.dtype:
        return None
    parts = [
        v if type(v) in WEAK_SCALARS else read_piece(as_array(v, first, partial=True))
        for v in inputs
    ]
    return wrap(ufunc(*parts), first.layout, first)
