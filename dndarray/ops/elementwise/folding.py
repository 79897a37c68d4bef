"""The ufunc methods that fold an axis: ``reduce``, ``accumulate`` and ``reduceat``.

Ufuncs such as ``add`` fold all pieces at once. For those such as ``subtract``, where the order
matters, the ranks along the axis take turns.
"""

from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import Any

import numpy as np

from ...distarray.array import DNDarray
from ...distarray.gates import home_of, read_piece, writing
from ...distarray.pieces import allocate, build, checked_dtype, wrap
from ...distarray.slicing import slab
from ...movement.broadcasting import broadcast_view
from ...movement.driver import combine_in_group
from ...movement.remap import aligned, deliver, moved, replicated, resolved, whole_along
from ...patterns.operands import as_array, as_arrays
from ...patterns.reduce import NO_VALUE, is_reorderable, reduce_ufunc, reduced_axes
from ...patterns.scan import scan


def agreed(x: DNDarray) -> AbstractContextManager[None]:
    """Return a block whose errors all ranks raise. It is free if all compute the same."""
    return nullcontext() if x.layout.is_everywhere else x.comm.together()


def _folds_apart(ufunc: np.ufunc) -> bool:
    # SciPy gives its ufuncs an identity although they are not associative.
    return getattr(np, ufunc.__name__, None) is ufunc and is_reorderable(ufunc)


def _stand_in(x: DNDarray) -> np.ndarray:
    """Return an array of one element at most, on which NumPy finds dtypes and argument errors."""
    return np.ones([min(length, 1) for length in x.shape], x.dtype)


def _working_dtype(ufunc: np.ufunc, x: DNDarray, dtype: Any, out: Any) -> np.dtype | None:
    if dtype is not None:
        return checked_dtype(dtype)
    if not isinstance(out, DNDarray) or ufunc.__name__.startswith("logical_"):
        return None
    return np.result_type(x.dtype, out.dtype)


def _in_turns(
    ufunc: np.ufunc, x: DNDarray, axis: int, dtype: np.dtype, initial: Any = None
) -> DNDarray:
    """Return the running results; each piece starts from the last slice of the one before."""
    result, row = allocate(x.layout, dtype, x), x.layout.reduced([axis], keepdims=True)
    carry = [] if initial is None else [np.full(row.lshape(x.comm.rank), initial, dtype)]
    for start, _ in pairwise(sorted(set(x.layout.cuts[axis]))):
        if start:
            carry = [read_piece(aligned(slab(result, axis, start - 1, start), row))]
        with agreed(x):
            if home_of(x).holds and x.lslices[axis].start == start:
                values = np.concatenate(
                    [*carry, read_piece(x)], axis, dtype=dtype, casting="unsafe"
                )
                running = ufunc.accumulate(values, axis, dtype)
                with writing(result) as piece:
                    piece[...] = running[(slice(None),) * axis + (slice(len(carry), None),)]
    return result


def _reduced_in_turns(
    ufunc: np.ufunc, x: DNDarray, axis: int, dtype: np.dtype, keepdims: bool, initial: Any
) -> DNDarray:
    initial = ufunc.identity if initial is NO_VALUE else initial
    running = _in_turns(ufunc, x, axis, dtype, initial)
    last = slab(running, axis, x.shape[axis] - 1, x.shape[axis])
    piece = read_piece(moved(last, x.layout.reduced([axis], keepdims=True)))
    layout = x.layout.reduced([axis], keepdims)
    return build(layout, dtype, x, lambda: piece.reshape(layout.lshape(x.comm.rank)))


def reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: Any = True,
) -> DNDarray:
    """Fold ``axis`` away. If it is split, that is one Allreduce, or a turn for each rank."""
    if _folds_apart(ufunc):
        return reduce_ufunc(ufunc, array, axis, dtype, out, keepdims, initial, where)
    x, mask = as_arrays(array, where)
    initial = initial.item() if isinstance(initial, DNDarray) else initial
    options = {
        "dtype": _working_dtype(ufunc, x, dtype, out),
        "keepdims": keepdims,
        "initial": initial,
    }
    probe = True if where is True else _stand_in(mask)
    dtype = ufunc.reduce(_stand_in(x), axis, where=probe, **options).dtype
    axes = reduced_axes(axis, x.ndim) if x.ndim else ()
    if where is not True:
        mask = broadcast_view(mask, x.shape)
        if (whole := whole_along(x, axes)) is None:
            return reduce(ufunc, x[mask], axis, out=out, **options)
        x, where = whole, read_piece(aligned(mask, whole.layout))
    if x.size and any(x.layout.parts(a) > 1 for a in axes):
        if len(axes) > 1:
            raise ValueError(f"{ufunc.__name__} is not reorderable, so it folds one axis at most")
        result = _reduced_in_turns(ufunc, x, axes[0], dtype, keepdims, initial)
    else:
        layout = x.layout.reduced(axes, keepdims)
        with agreed(x):
            result = build(
                layout, dtype, x, lambda: ufunc.reduce(read_piece(x), axes, where=where, **options)
            )
    return deliver(resolved(result), out, "unsafe")


def _one_axis(axis: Any, ndim: int) -> int:
    """Return the axis of ``accumulate`` or ``reduceat``, after NumPy has checked it."""
    return reduced_axes(axis, ndim)[0]


def accumulate(
    ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> DNDarray:
    """Return running results that lie like ``array``: one Exscan, or a turn for each rank."""
    x = as_array(array)
    dtype = ufunc.accumulate(_stand_in(x), axis, _working_dtype(ufunc, x, dtype, out)).dtype
    fold = scan if _folds_apart(ufunc) else _in_turns
    return deliver(fold(ufunc, x, _one_axis(axis, x.ndim), dtype), out, "unsafe")


def _segment_terms(
    ufunc: np.ufunc, x: DNDarray, starts: np.ndarray, axis: int, terms: np.ndarray
) -> None:
    """Write to ``terms`` the folds of the parts of the segments that this rank holds."""
    part = x.lslices[axis]
    before: tuple = (slice(None),) * axis
    stops = np.maximum(np.append(starts[1:], x.shape[axis]), starts + 1)
    bounds = np.stack([starts, stops], axis=1).clip(part.start, part.stop) - part.start
    held = np.flatnonzero(bounds[:, 0] < bounds[:, 1])
    # One more slice lets a segment stop at the end; the gaps between segments are dropped.
    padded = np.concatenate([read_piece(x), read_piece(x)[(*before, slice(1))]], axis)
    folds = ufunc.reduceat(padded, bounds[held].ravel(), axis, terms["fold"].dtype)
    terms["fold"][(*before, held)] = folds[(*before, slice(None, None, 2))]
    terms["is_held"][(*before, held)] = True


def _segments_across_ranks(
    ufunc: np.ufunc, x: DNDarray, starts: np.ndarray, axis: int, dtype: np.dtype
) -> DNDarray:
    if not _folds_apart(ufunc):
        raise ValueError(
            f"{ufunc.__name__}.reduceat cannot fold a split 1-D array, since the order of the "
            "elements matters. Use resplit(None) first"
        )
    layout = x.layout.reduced([axis], keepdims=True).with_cuts(axis, (0, len(starts)))
    # No filler would do for a missing part: even gcd(0, a) and hypot(0, a) drop the sign of a.
    terms = np.zeros(layout.lshape(x.comm.rank), [("fold", dtype), ("is_held", bool)])
    if home_of(x).holds:
        _segment_terms(ufunc, x, starts, axis, terms)

    def join_segments(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        joined = np.where(earlier["is_held"], earlier, later)
        both = earlier["is_held"] & later["is_held"]
        ufunc(earlier["fold"], later["fold"], out=joined["fold"], where=both)
        return joined

    combine_in_group(terms, layout, x.layout.orders[axis], join_segments, x.comm)
    return wrap(terms["fold"].copy(), layout, x)


def reduceat(
    ufunc: np.ufunc, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> DNDarray:
    """Fold the segments that begin at ``indices``, which are replicated, as that axis then is."""
    x = as_array(array)
    is_array = isinstance(indices, DNDarray | np.ndarray)
    starts = replicated(as_array(indices)) if is_array else np.asarray(indices, np.intp)
    probe = np.zeros_like(starts, shape=(0,) * starts.ndim)
    dtype = ufunc.reduceat(_stand_in(x), probe, axis, _working_dtype(ufunc, x, dtype, out)).dtype
    axis = _one_axis(axis, x.ndim)
    if len(outside := starts[(starts < 0) | (starts >= x.shape[axis])]):
        raise IndexError(
            f"index {outside[0]} out-of-bounds in {ufunc.__name__}.reduceat [0, {x.shape[axis]})"
        )
    starts = starts.astype(np.intp)
    if not _folds_apart(ufunc) and (whole := whole_along(x, [axis])) is not None:
        x = whole
    if x.layout.parts(axis) > 1:
        return deliver(_segments_across_ranks(ufunc, x, starts, axis, dtype), out, "unsafe")
    layout = x.layout.resized(axis, len(starts))
    with agreed(x):
        result = build(layout, dtype, x, lambda: ufunc.reduceat(read_piece(x), starts, axis, dtype))
    return deliver(result, out, "unsafe")
