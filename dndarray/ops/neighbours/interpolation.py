"""Evaluating tables and polynomials. The result lies like the points."""

from typing import Any

import numpy as np

from communication.settings import settings

from ...distarray.array import DNDarray
from ...distarray.gates import read_piece
from ...distarray.operation import operation
from ...distarray.pieces import allocate, build
from ...movement.remap import assign, replicated
from ...patterns.elementwise import apply_ufunc, map_elements
from ...patterns.operands import as_arrays
from ..arrays.filled import zeros_like
from ..order.searching import searchsorted
from ..order.sorting import argsort
from ..shapes.joining import concatenate, stack

__all__ = ["interp", "polyval"]


def _on_segment(
    x: np.ndarray, x0: np.ndarray, x1: np.ndarray, f0: np.ndarray, f1: np.ndarray, *, ends: Any
) -> np.ndarray:
    """Interpolate each point on its own segment, with NumPy's answers for infinite values."""
    with np.errstate(all="ignore"):
        slope = (f1 - f0) / (x1 - x0)
        values = slope * (x - x0) + f0
        values = np.where(np.isnan(values), slope * (x - x1) + f1, values)
    is_level = np.isnan(values) & (f0 == f1)
    cases = [np.isnan(x), x > x1, x < x0, x == x1, (x == x0) | is_level]
    return np.select(cases, [x, ends[1], ends[0], f1, f0], values)


def _one_period(xp: DNDarray, fp: DNDarray, period: float) -> tuple[DNDarray, DNDarray]:
    """Return the table sorted into one period, with a point from the next on each side."""
    xp = xp % period
    order = argsort(xp)
    xp, fp = xp[order], fp[order]
    return concatenate([xp[-1:] - period, xp, xp[:1] + period]), concatenate([fp[-1:], fp, fp[:1]])


def _look_up(x: DNDarray, xp: DNDarray, fp: DNDarray, left: Any, right: Any) -> DNDarray:
    """Interpolate in a table that stays split: each point fetches the ends of its segment."""
    result = allocate(x.layout, fp.dtype, x)
    segment = (searchsorted(xp, x, "right") - 1).clip(0, xp.size - 2)
    ends = np.array([fp[i].item() if end is None else end for i, end in ((0, left), (-1, right))])
    for part in ("real", "imag") if fp.dtype.kind == "c" else ("real",):
        values = getattr(fp, part)
        rows = stack([xp[:-1], xp[1:], values[:-1], values[1:]], 1)[segment]
        columns = (rows[..., i] for i in range(4))
        found = map_elements(_on_segment, x, *columns, ends=getattr(ends, part))
        assign((getattr(result, part), found))
    return result


@operation
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> DNDarray:
    """Return linear interpolation in a table, laid out like ``x``. Runs on the host.

    A small table is replicated. A large one stays split, and takes a :func:`searchsorted` and a
    :func:`take`.
    """
    x, xp, fp = as_arrays(x, xp, fp)
    left, right, period = (
        v.item() if isinstance(v, DNDarray) else v for v in (left, right, period)
    )
    if xp.shape != fp.shape and xp.ndim == fp.ndim == 1:
        raise ValueError("fp and xp are not of the same length.")
    stand_ins = (np.zeros([min(n, 1) for n in each.shape], each.dtype) for each in (x, xp, fp))
    dtype = np.interp(*stand_ins, left, right, period).dtype  # type: ignore[call-overload]
    if all(
        t.layout.is_everywhere or t.size < 2 or t.nbytes <= settings.panel_bytes for t in (xp, fp)
    ):
        table = replicated(xp), replicated(fp)
        return build(
            x.layout, dtype, x, lambda: np.interp(read_piece(x), *table, left, right, period)
        )
    x, xp = x.astype(float, copy=False), xp.astype(float, copy=False)
    fp = fp.astype(dtype, copy=False)
    if period is not None:
        x, (xp, fp), left, right = x % abs(period), _one_period(xp, fp, abs(period)), None, None
    return _look_up(x, xp, fp, left, right)


@operation
def polyval(p: Any, x: Any) -> DNDarray:
    """Return a polynomial's values by Horner's rule. The coefficients are replicated."""
    p, x = as_arrays(p, x)
    coefficients = replicated(p) if p.ndim == 1 else p
    if not len(coefficients):
        return zeros_like(x)
    values = zeros_like(x) * x + coefficients[0]
    for coefficient in coefficients[1:]:
        apply_ufunc(np.multiply, values, x, out=values)
        apply_ufunc(np.add, values, coefficient, out=values)
    return values
