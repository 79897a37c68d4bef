"""Count the occurrences of non-negative integers."""

import operator
from typing import Any

import numpy as np

from communication.settings import settings

from ...backend import Piece, control
from ...distarray.array import DNDarray
from ...distarray.gates import backend_of
from ...distarray.operation import operation
from ...distarray.pieces import wrap
from ...layout.broadcasting import common_layout
from ...layout.layout import split_layout
from ...movement.remap import aligned
from ...patterns.operands import as_arrays
from ..order.local import distinct
from ..order.shares import everywhere, own_elements
from .edges import extremes, summed

__all__ = ["bincount"]


def _counts(labels: Piece, weights: Piece | None, length: int) -> Piece:
    # Without labels NumPy returns integers, even if there are weights.
    counts = np.bincount(labels, weights, length)
    return counts if weights is None else counts.astype(float, copy=False)


def _split_counts(labels: Piece, weights: Piece | None, length: int, x: DNDarray) -> DNDarray:
    """Send each rank the totals of the labels in its stretch of the result."""
    comm, layout = x.comm, split_layout((length,), 0, x.comm.size)
    present, totals = distinct(labels, "counts" if weights is None else "inverse")
    if weights is not None:
        totals = _counts(totals, weights, len(present))
    outgoing = np.diff(control(present.searchsorted(np.array(layout.cuts[0])))).tolist()
    arrived, incoming = comm.Alltoallv(present, outgoing)
    totals, _ = comm.Alltoallv(totals, outgoing, incoming=incoming)
    piece = backend_of(x).zeros(layout.lshape(comm.rank), totals.dtype)
    np.add.at(piece, arrived - layout.cuts[0][comm.rank], totals)
    return wrap(piece, layout, x)


@operation
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> DNDarray:
    """Return how often each integer occurs, or the sum of its weights.

    The result is replicated, by an Allreduce, unless it is larger than both a panel and a piece of
    ``x``. Then it is split, and each rank sends totals only for the integers that it has.
    """
    if isinstance(x, list | tuple) and not x:
        x = np.empty(0, np.intp)
    arrays = as_arrays(x, *([] if weights is None else [weights]))
    label, *weight = (np.zeros((1,) * each.ndim, each.dtype) for each in arrays)
    length = operator.index(minlength)
    np.bincount(label, weight[0] if weight else None, min(length, 0))  # raises NumPy's errors
    if arrays[0].shape != arrays[-1].shape:
        raise ValueError("The weights and list don't have the same length.")
    layout = common_layout(tuple(each.layout for each in arrays))
    arrays = [aligned(each, layout) for each in arrays]
    x, own_weights = arrays[0], None if weights is None else own_elements(arrays[1])
    labels = own_elements(x).astype(np.intp, copy=False)
    if not x.size:
        return everywhere(np.zeros(length, np.intp), x)
    least, most = extremes(labels, x).tolist()
    if least < 0:
        raise ValueError("'list' argument must have no negative elements")
    length = max(length, most + 1)
    room = max(layout.largest_piece, settings.panel_bytes // labels.itemsize)
    if length > room and not layout.is_everywhere:
        return _split_counts(labels, own_weights, length, x)
    return everywhere(summed(_counts(labels, own_weights, length), x), x)
