"""The ufunc methods that fold an axis: ``reduce``, ``accumulate`` and ``reduceat``.

Ufuncs such as ``add`` fold all pieces at once. For those such as ``subtract``, where the order
matters, the ranks along the axis take turns.
"""

from typing import Any

import numpy as np

from ...backend import Piece
from ...distarray.array import DNDarray
from ...distarray.gates import read_piece
from ...distarray.pieces import beside, build, checked_dtype
from ...movement.broadcasting import broadcast_view
from ...movement.remap import aligned, deliver, replicated, resolved, whole_along
from ...patterns.operands import as_array, as_arrays
from ...patterns.ordering import in_order, miniature, order_without, ordered_as
from ...patterns.product import product
from ...patterns.reduce import NO_VALUE, is_reorderable, reduce_ufunc, reduced_axes
from ...patterns.scan import agreed, reduce_in_turns, scan, scan_in_turns
from ...patterns.summaries import Summary, reduce_pieces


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
    if ufunc is np.multiply:
        return product(array, axis, dtype, out, keepdims, initial, where)
    if _folds_apart(ufunc):
        return reduce_ufunc(ufunc, array, axis, dtype, out, keepdims, initial, where)
    x, mask = as_arrays(array, where)
    initial = initial.numpy()[()] if isinstance(initial, DNDarray) else initial
    options: dict[str, Any] = {"dtype": _working_dtype(ufunc, x, dtype, out), "keepdims": keepdims}
    if initial is not NO_VALUE:
        options["initial"] = initial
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
        initial = ufunc.identity if initial is NO_VALUE else initial
        result = reduce_in_turns(ufunc, x, axes[0], dtype, keepdims, initial)
    else:
        layout = x.layout.reduced(axes, keepdims)
        with agreed(x):
            result = build(
                layout, dtype, x, lambda: ufunc.reduce(read_piece(x), axes, where=where, **options)
            )
    return deliver(in_order(resolved(result), order_without(x, axes, keepdims)), out, "unsafe")


def _one_axis(axis: Any, ndim: int) -> int:
    """Return the axis of ``accumulate`` or ``reduceat``, after NumPy has checked it."""
    return reduced_axes(axis, ndim)[0]


def accumulate(
    ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> DNDarray:
    """Return running results that lie like ``array``: one Exscan, or a turn for each rank."""
    x = as_array(array)
    dtype = ufunc.accumulate(_stand_in(x), axis, _working_dtype(ufunc, x, dtype, out)).dtype
    fold = scan if _folds_apart(ufunc) else scan_in_turns
    return deliver(fold(ufunc, x, _one_axis(axis, x.ndim), dtype), out, "unsafe")


def _segments_across_ranks(
    ufunc: np.ufunc, x: DNDarray, starts: Piece, axis: int, dtype: np.dtype
) -> DNDarray:
    """Fold the parts of the segments that each rank holds, and then those of all ranks."""
    if not _folds_apart(ufunc):
        raise ValueError(
            f"{ufunc.__name__}.reduceat cannot fold a split 1-D array, since the order of the "
            "elements matters. Use resplit(None) first"
        )
    piece, part = read_piece(x), x.lslices[axis]
    before: tuple = (slice(None),) * axis

    def summarise() -> Summary:
        stops = np.maximum(np.concatenate([starts[1:], np.array([x.shape[axis]])]), starts + 1)
        bounds = np.stack([starts, stops], axis=1).clip(part.start, part.stop) - part.start
        # One more slice lets a segment stop at the end; the gaps between segments are dropped.
        padded = np.concatenate([piece, piece[(*before, slice(1))]], axis)
        folds = ufunc.reduceat(padded, bounds.ravel(), axis, type(dtype))
        folds = folds[(*before, None, slice(None, None, 2))]
        is_held = (bounds[:, 0] < bounds[:, 1]).reshape(-1, *[1] * (x.ndim - axis - 1))
        return folds, np.broadcast_to(is_held, folds.shape)

    # No filler would do for a missing part: even gcd(0, a) and hypot(0, a) drop the sign of a.
    def join(first: Summary, second: Summary) -> Summary:
        (a, has_a), (b, has_b) = first, second
        joined = np.where(has_a, a, b)
        return ufunc(a, b, out=joined, where=has_a & has_b), has_a | has_b

    places = (*range(axis + 1), None, *range(axis + 1, x.ndim))
    home = beside(x, x.layout.projected(places, (len(starts),) * len(places)))
    nothing = np.zeros(1, dtype)[0], np.False_
    return reduce_pieces(home, (axis,), False, summarise, nothing, join, lambda folds, _: folds)


def reduceat(
    ufunc: np.ufunc, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> DNDarray:
    """Fold the segments that begin at ``indices``, which are replicated, as that axis then is."""
    is_array = isinstance(indices, DNDarray | np.ndarray)
    x, indices = as_arrays(array, indices if is_array else np.asarray(indices, np.intp))
    probe = np.zeros((0,) * indices.ndim, indices.dtype)
    dtype = ufunc.reduceat(_stand_in(x), probe, axis, _working_dtype(ufunc, x, dtype, out)).dtype
    axis, starts = _one_axis(axis, x.ndim), replicated(indices).astype(np.intp)
    if len(outside := starts[(starts < 0) | (starts >= x.shape[axis])]):
        raise IndexError(
            f"index {int(outside[0])} out-of-bounds in {ufunc.__name__}.reduceat "
            f"[0, {x.shape[axis]})"
        )
    model = miniature(x)
    if x.size and len(starts):
        model = np.logical_or.reduceat(model, [0, 0][: len(starts)], axis, bool)
    if not _folds_apart(ufunc) and (whole := whole_along(x, [axis])) is not None:
        x = whole
    if x.layout.parts(axis) > 1:
        result = _segments_across_ranks(ufunc, x, starts, axis, dtype)
    else:
        layout, piece = x.layout.resized(axis, len(starts)), read_piece(x)
        with agreed(x):
            result = build(
                layout, dtype, x, lambda: ufunc.reduceat(piece, starts, axis, type(dtype))
            )
    return deliver(ordered_as(result, model), out, "unsafe")
