"""The memory under arrays: reading it as another dtype, and asking whether it is shared."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from communication.buffers import Buffer, empty_beside
from communication.dtypes import TORCH_DTYPES

from ...distarray.array import DNDarray
from ...distarray.gates import home_of, read_piece, strides_of
from ...distarray.operation import operation
from ...distarray.pieces import beside, checked_dtype, wrap
from ...distarray.views import detached, view_of
from ...layout.layout import Layout
from ...movement.remap import moved
from ...patterns.operands import anchor, as_array
from ...patterns.reduce import NO_VALUE
from .from_data import copy

__all__ = ["may_share_memory", "shares_memory"]


def _reinterpreted(x: DNDarray, dtype: np.dtype, layout: Layout) -> Buffer:
    """Return the piece as ``dtype``; unless the item sizes are equal, its last axis is dense."""
    piece, lshape = read_piece(x), beside(x, layout).lshape
    if 0 in lshape:
        return empty_beside(piece, lshape, dtype)
    if isinstance(piece, np.ndarray):
        return piece.view(dtype)
    if dtype.itemsize < x.itemsize:  # torch wants a stride of one, even on an axis of length one
        return piece[..., None].view(TORCH_DTYPES[dtype]).view(lshape)
    piece = piece if dtype.itemsize == x.itemsize else piece.view(-1)
    return piece.view(TORCH_DTYPES[dtype]).view(lshape)


def _check_resizable(x: DNDarray, dtype: np.dtype) -> None:
    if not x.ndim:
        raise ValueError(
            "Changing the dtype of a 0d array is only supported if the itemsize is unchanged"
        )
    if x.size and x.shape[-1] > 1 and strides_of(x) is not None and strides_of(x)[-1] != 1:
        raise ValueError(
            "To change to a dtype of a different size, the last axis must be contiguous"
        )
    if x.shape[-1] * x.itemsize % dtype.itemsize:
        raise ValueError(
            f"the last axis has {x.shape[-1] * x.itemsize} bytes, which do not divide into {dtype}"
        )


def _resized_view(x: DNDarray, dtype: np.dtype) -> DNDarray:
    old, new, last, strides = x.itemsize, dtype.itemsize, x.ndim - 1, strides_of(x)
    cuts = x.layout.cuts[last]
    layout = x.layout.with_cuts(last, [cut * old // new for cut in cuts])
    source = x.layout.with_cuts(last, [cut * new // old for cut in layout.cuts[last]])
    # Wider items must not straddle two ranks, and torch wants them aligned in their storage.
    is_packed = x._view is None or (x.flags.c_contiguous and not home_of(x).on_torch)
    if strides is not None and (new < old or (source is x.layout and is_packed)):
        strides = (*(step * old // new for step in strides[:-1]), 1)
        return view_of(x, _reinterpreted(x, dtype, layout), layout, strides)
    dense = copy(x if source is x.layout else moved(x, source), "C")
    return detached(wrap(_reinterpreted(dense, dtype, layout), layout, x), x)


@operation
def view(x: DNDarray, dtype: Any = NO_VALUE) -> DNDarray:
    """Return a view of the same bytes as ``dtype``.

    Local, unless wider items would straddle two pieces. Then, and if they are made from strided
    memory, the result is a detached copy.
    """
    x = as_array(x)
    dtype = x.dtype if dtype is NO_VALUE else np.dtype(dtype)
    if dtype != checked_dtype(dtype):
        raise TypeError(f"cannot view an array as {dtype}, which is not in native byte order")
    if dtype.itemsize == x.itemsize:
        return view_of(x, _reinterpreted(x, dtype, x.layout), x.layout, strides_of(x))
    _check_resizable(x, dtype)
    return _resized_view(x, dtype)


def _addresses(value: Any) -> Any:
    """Return a NumPy array on the addresses of this rank's data, which must never be read."""
    piece = read_piece(value) if isinstance(value, DNDarray) else value
    if not isinstance(piece, torch.Tensor):
        return piece
    if not piece.numel():
        return np.empty(0)
    interface = {
        "version": 3,
        "data": (piece.data_ptr(), True),
        "typestr": piece.dtype.str,
        "shape": tuple(piece.shape),
        "strides": tuple(step * piece.itemsize for step in piece.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _on_any_rank(test: Callable[..., Any], a: Any, b: Any, max_work: Any) -> bool:
    like = anchor((a, b))
    work = {} if max_work is None else {"max_work": max_work}
    if like is None or like.layout.is_everywhere:
        return test(_addresses(a), _addresses(b), **work)
    with like.comm.together():
        found = test(_addresses(a), _addresses(b), **work)
    return any(like.comm.allgather(found))


@operation
def shares_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Return whether the pieces on any rank have an element in common. Collective if split."""
    return _on_any_rank(np.shares_memory, a, b, max_work)


@operation
def may_share_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Return whether the spans of the pieces on any rank overlap. Collective if split."""
    return _on_any_rank(np.may_share_memory, a, b, max_work)
