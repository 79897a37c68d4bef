"""Evenly spaced numbers. Each rank computes its piece alone, and gets the bits that NumPy does."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...backend import Piece
from ...distarray.array import DNDarray
from ...distarray.gates import writing
from ...distarray.home import Home
from ...distarray.operation import operation
from ...distarray.pieces import allocate, beside, build, checked_dtype
from ...distarray.placing import DEFAULT, Split, new_home
from ...distarray.slicing import slab
from ...layout.broadcasting import common_layout
from ...movement.remap import assign
from ...movement.reshape import reshaped
from ...patterns.elementwise import apply_ufunc, lined_up
from ...patterns.operands import as_array, as_arrays, as_operands
from ...patterns.ordering import miniature, ordered_as
from ...patterns.reduce import reduce_ufunc
from .dtypes import result_type
from .filled import zeros
from .from_data import astype
from .like import takes_like
from .progressions import continued, count_between, date_progression, has_dates

__all__ = ["arange", "eye", "geomspace", "identity", "linspace", "logspace"]


def _number(value: Any) -> Any:
    """Return a 0-d array as a NumPy scalar, and any other number as it is."""
    if isinstance(value, DNDarray | np.ndarray):
        if value.ndim:
            raise TypeError(f"arange takes scalars, but got an array of shape {value.shape}")
        return np.asarray(value)[()]
    return value


def own_indices(home: Home, axis: int) -> Piece:
    """Return the indices of the piece along ``axis``, in a shape that broadcasts against it."""
    shape = [home.lshape[axis] if other == axis else 1 for other in range(len(home.box))]
    return home.backend.arange(home.box[axis].start, home.box[axis].stop).reshape(shape)


@takes_like
@operation
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = 1,
    dtype: Any = None,
    *,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Return the numbers from ``start`` up to ``stop``, ``step`` apart. Local.

    Examples
    --------
    >>> dnd.arange(1, 8, 2, split=0).tolist()
    [1, 3, 5, 7]
    """
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange() requires stop to be specified.")
    if has_dates(dtype, start, stop, step):
        counts, dtype = date_progression(_number(start), _number(stop), _number(step), dtype)
        home = new_home(len(counts), split, device, comm)
        own = counts[home.box[0]]
        return build(
            home.layout,
            dtype,
            home,
            lambda: home.backend.arange(own.start, own.stop, own.step).view(dtype),
        )
    bounds = 0 if start is None else start, stop, 1 if step is None else step
    start, stop, step = map(_number, bounds)
    if dtype is None:
        dtype = np.result_type(np.intp, *map(np.asarray, (start, stop, step)))
    dtype = checked_dtype(dtype)
    length = count_between(start, stop, step, dtype)
    if dtype.kind == "b" and length > 2:
        raise TypeError(
            "arange() is only supported for booleans when the result has at most length 2."
        )
    head = np.empty(min(length, 2), dtype)
    for i in range(len(head)):
        head[i] = start + step if i else start
    home = new_home(length, split, device, comm)
    return build(home.layout, dtype, home, lambda: continued(head, home.box[0], home.backend))


def _with_axis(value: Any, axis: int, ndim: int) -> Any:
    """Return an operand with ``ndim`` axes, of which ``axis`` is new. Numbers stay."""
    if not isinstance(value, DNDarray) or not value.ndim:
        return value
    shape = (1,) * (ndim - 1 - value.ndim) + value.shape
    return reshaped(value, (*shape[:axis], 1, *shape[axis:]))


def _samples_home(
    ends: list[DNDarray], num: int, axis: int, split: Split, device: Any, comm: Any
) -> Home:
    """Return where the samples go: with end points that are split, unless ``split`` is given."""
    layout, like = common_layout(tuple(x.layout for x in ends)), ends[0]
    shape = (*layout.shape[:axis], num, *layout.shape[axis:])
    if split is DEFAULT and layout.axes:
        axes = (*range(axis), None, *range(axis, layout.ndim))
        return beside(like, layout.projected(axes, shape))
    return new_home(shape, split, device or like.device, like.comm if comm is None else comm)


@operation
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> Any:
    """Return ``num`` evenly spaced samples. Local, unless the end points are split arrays."""
    if (num := operator.index(num)) < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    ends = as_operands(start, stop)
    working = result_type(*ends, 0.0)
    dtype = working if dtype is None else checked_dtype(dtype)
    arrays = [end for end in ends if isinstance(end, DNDarray)] or as_arrays(*ends)
    ndim = max(x.ndim for x in arrays) + 1
    axis = normalize_axis_index(axis, ndim)
    home = _samples_home(arrays, num, axis, split, device, comm)

    intervals = num - 1 if endpoint else num
    span = apply_ufunc(np.subtract, ends[1], ends[0], dtype=working)
    step = span / intervals if intervals > 0 else np.nan
    has_step = intervals > 0 and bool(reduce_ufunc(np.logical_and, step, dtype=bool))
    like = allocate(home.layout.projected(()), working, home)
    first, last, factor = (
        lined_up(_with_axis(as_array(x, like), axis, ndim), home.layout)
        if isinstance(x, DNDarray)
        else x
        for x in (*ends, step if has_step else span)
    )

    def samples() -> Piece:
        values = continued(np.arange(2, dtype=working), home.box[axis], home.backend)
        values = values.reshape([-1 if a == axis else 1 for a in range(ndim)])
        if intervals > 0 and not has_step:  # the step has underflowed, so scale afterwards
            values /= intervals
        values = np.multiply(values, factor, out=values if ndim == 1 else None)
        values += first
        if endpoint and 1 < num == home.box[axis].stop:
            values[(slice(None),) * axis + (slice(-1, None),)] = last
        return (np.floor(values) if dtype.kind in "iu" else values).astype(dtype, copy=False)

    result = build(home.layout, dtype, home, samples)
    if ndim > 1:
        low, high = map(miniature, as_arrays(*ends))
        result = ordered_as(result, np.linspace(low, high, min(num, 2), axis=axis))
    return (result, step) if retstep else result


@operation
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
    **placing: Any,
) -> DNDarray:
    """Return ``base`` to the powers that :func:`linspace` gives, placed as those are."""
    (base,) = as_operands(base)
    if getattr(base, "ndim", 0):
        start, stop = (
            reshaped(x, (1,) * (base.ndim - x.ndim) + x.shape) for x in as_arrays(start, stop)
        )
    powers = linspace(start, stop, num, endpoint, axis=axis, **placing)
    base = _with_axis(base, axis % powers.ndim, powers.ndim)
    result = apply_ufunc(np.power, base, powers)
    return result if dtype is None else astype(result, dtype, copy=False)


@operation
def geomspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
    **placing: Any,
) -> DNDarray:
    """Return a geometric progression, placed as by :func:`linspace`."""
    ends = as_arrays(start, stop)
    if not all(reduce_ufunc(np.logical_and, end, dtype=bool) for end in ends):
        raise ValueError("Geometric sequence cannot include zero")
    working = result_type(*ends, 0.0, np.dtype(dtype))
    sign = apply_ufunc(np.sign, astype(ends[0], working))
    first, last = (astype(end, working) / sign for end in ends)
    logs = (apply_ufunc(np.log10, end) for end in (first, last))
    result = logspace(*logs, num, endpoint, 10.0, working, axis, **placing)  # type: ignore[call-arg]
    axis %= result.ndim
    first, last, sign = (
        _with_axis(as_array(x, result), axis, result.ndim) for x in (first, last, sign)
    )
    # The logarithms have rounded the end points.
    assign((slab(result, axis, 0, 1), first))
    if endpoint and num > 1:
        assign((slab(result, axis, num - 1, num), last))
    result *= sign
    return result if dtype is None else astype(result, dtype, copy=False)


@takes_like
@operation
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = float,
    order: str = "C",
    *,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Return a matrix with ones on diagonal ``k``, cut evenly along ``split``. Local."""
    result = zeros((N, N if M is None else M), dtype, order, split=split, device=device, comm=comm)
    rows, columns = result.lslices
    offset = operator.index(k) + rows.start - columns.start
    with writing(result) as piece:
        np.fill_diagonal(piece[max(-offset, 0) :, max(offset, 0) :], 1)
    return result


@takes_like
@operation
def identity(n: int, dtype: Any = None, **placing: Any) -> DNDarray:
    """Return the identity matrix, placed as by :func:`eye`."""
    return eye(n, dtype=dtype, **placing)
