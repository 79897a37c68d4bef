"""Covariance and correlation: the means, and one product of the centred data with itself."""

from typing import Any

import numpy as np

from ...distarray.array import DNDarray
from ...distarray.operation import operation
from ...patterns.elementwise import apply_ufunc, map_elements
from ...patterns.operands import as_array, as_arrays
from ..shapes.joining import concatenate
from .means import average, warn_if_any

__all__ = ["corrcoef", "cov"]


def _variables_in_rows(x: DNDarray, name: str, rowvar: bool) -> DNDarray:
    if x.ndim > 2:
        raise ValueError(f"{name} has more than 2 dimensions")
    if x.ndim < 2:
        return x[(None,) * (2 - x.ndim)]
    # NumPy takes a single row of y as one variable, whatever rowvar says.
    return x if rowvar or (name == "y" and len(x) == 1) else x.T


def _checked_weights(weights: Any, name: str, data: DNDarray) -> DNDarray:
    w = as_array(weights, data).astype(np.float64)
    if name == "fweights" and (w % 1 != 0).any():
        raise TypeError("fweights must be integer")
    if w.ndim > 1:
        raise RuntimeError(f"cannot handle multidimensional {name}")
    if len(w) != data.shape[1]:
        raise RuntimeError(f"incompatible numbers of samples and {name}")
    if (w < 0).any():
        raise ValueError(f"{name} cannot be negative")
    return w


@operation
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> DNDarray:
    """Return the covariance matrix. It is replicated if only many observations are split."""
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    given = as_arrays(m) if y is None else as_arrays(m, y)
    dtype = np.result_type(*(x.dtype for x in given), "f8") if dtype is None else dtype
    parts = [_variables_in_rows(x, name, rowvar) for x, name in zip(given, "my", strict=False)]
    if not len(parts[0]):
        return parts[0][:, :0].astype(np.float64)
    data = (parts[0] if y is None else concatenate(parts)).astype(dtype, copy=False)
    ddof = int(not bias) if ddof is None else int(ddof)

    weights = None if fweights is None else _checked_weights(fweights, "fweights", data)
    if aweights is not None:
        aweights = _checked_weights(aweights, "aweights", data)
        weights = aweights if weights is None else weights * aweights
    total = data.shape[1] if weights is None else float(weights.sum())
    centred = (data - average(data, 1, weights, keepdims=True)).astype(dtype, copy=False)
    lost = ddof if aweights is None else ddof * float((weights * aweights).sum()) / total
    warn_if_any(total <= lost, "Degrees of freedom <= 0 for slice")
    result = centred @ (centred if weights is None else centred * weights).T.conj()
    result *= np.divide(1, max(total - lost, 0.0))
    return result.reshape(()) if result.size == 1 else result


@operation
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> DNDarray:
    """Return Pearson's correlation coefficients, which lie as the result of :func:`cov` does."""
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = apply_ufunc(np.sqrt, c.diagonal().real)
    c /= deviations[:, None]
    c /= deviations[None, :]
    for part in (c.real, c.imag) if c.dtype.kind == "c" else (c,):
        part[...] = map_elements(np.clip, part, -1, 1)
    return c
