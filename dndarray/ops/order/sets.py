"""Set operations on flattened arrays, by :func:`unique` and :func:`isin`.

The result is split if an operand is, and neither is gathered unless it is small.
"""

from typing import Any

import numpy as np

from ...distarray.array import DNDarray
from ...distarray.operation import operation
from ...movement.reshape import reshaped
from ...patterns.elementwise import map_elements
from ...patterns.operands import as_arrays
from ..shapes.joining import concatenate
from .searching import isin, searchsorted
from .sorting import sort
from .unique import unique

__all__ = ["intersect1d", "setdiff1d", "setxor1d", "union1d"]


def _as_set(x: DNDarray, assume_unique: bool) -> DNDarray:
    return reshaped(x, (x.size,)) if assume_unique else unique(x)


def _promoted(x: DNDarray, other: DNDarray) -> DNDarray:
    dtype = np.result_type(x.dtype, other.dtype)
    return x if x.dtype == dtype else map_elements(np.ndarray.astype, x, dtype=dtype)


def _without(x: DNDarray, other: DNDarray) -> DNDarray:
    return x[isin(x, other, invert=True)]


@operation
def union1d(ar1: Any, ar2: Any) -> DNDarray:
    """Return the sorted values that are in either array."""
    return unique(concatenate([unique(x) for x in as_arrays(ar1, ar2)]))


@operation
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """Return the sorted values that are in both arrays, and if asked where each first occurs."""
    a, b = as_arrays(ar1, ar2)
    if not return_indices:
        values = unique(a)
        return _promoted(values[isin(values, b)], b)
    (values, in_a), (others, in_b) = unique(a, return_index=True), unique(b, return_index=True)
    is_common = isin(values, others)
    common = _promoted(values[is_common], b)
    return common, in_a[is_common], in_b[searchsorted(others, common)]


@operation
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> DNDarray:
    """Return the distinct values of ``ar1`` that are not in ``ar2``."""
    a, b = as_arrays(ar1, ar2)
    return _without(_as_set(a, assume_unique), b)


@operation
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> DNDarray:
    """Return the sorted values that are in exactly one of the arrays."""
    a, b = (_as_set(x, assume_unique) for x in as_arrays(ar1, ar2))
    return sort(concatenate([_without(a, b), _without(b, a)]))
