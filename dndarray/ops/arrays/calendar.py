"""Ranges of dates and durations, as counts of one unit."""

import datetime
from typing import Any

import numpy as np

from ...distarray.pieces import checked_dtype


def _kind(value: Any) -> str:
    """Return "M" for a date, "m" for a duration, and something else otherwise."""
    if isinstance(value, datetime.date | datetime.timedelta):
        return "M" if isinstance(value, datetime.date) else "m"
    return getattr(getattr(value, "dtype", None), "kind", "i")


def has_dates(dtype: Any, *bounds: Any) -> bool:
    """Return whether ``arange`` is asked for dates or durations."""
    if dtype is not None:
        return checked_dtype(dtype).kind in "mM"
    return any(_kind(bound) in "mM" for bound in bounds)


def date_progression(start: Any, stop: Any, step: Any, dtype: Any) -> tuple[range, np.dtype]:
    """Return the elements of ``arange`` as counts of a unit, and the dtype that has this unit."""
    if dtype is None:
        dtype = "M8" if "M" in (_kind(start), _kind(stop)) else "m8"
    dtype = checked_dtype(dtype)
    if start is None and dtype.kind == "M":
        raise ValueError("arange requires both a start and a stop for NumPy datetime64 ranges")
    if _kind(step) == "M":
        raise ValueError("cannot use a datetime as a step in arange")
    is_length = dtype.kind == "M" and (_kind(stop) == "m" or isinstance(stop, int | np.integer))
    given = 0 if start is None else start, stop, 1 if step is None else step
    types: Any = dtype.type, np.timedelta64 if is_length else dtype.type, np.timedelta64
    unit = np.datetime_data(dtype)
    if unit[0] == "generic":
        unit = np.datetime_data(np.result_type(*(t(v) for t, v in zip(types, given, strict=True))))
    bounds = [kind(value, unit) for kind, value in zip(types, given, strict=True)]
    if any(map(np.isnat, bounds)):
        raise ValueError("arange: cannot use NaT (not-a-time) datetime values")
    first, last, step = (int(bound.view(np.int64)) for bound in bounds)
    if not step:
        raise ValueError("arange: step cannot be zero")
    return range(first, last + first * is_length, step), bounds[0].dtype
