"""Count the occurrences of non-negative integers."""

import operator
from typing import Any

import numpy as np

from communication.settings import settings

from ...distarray.array import DNDarray
from ...distarray.operation import operation
from ...distarray.pieces import wrap
from ...layout.broadcasting import common_layout
from ...layout.layout import split_layout
from ...movement.remap import aligned
from ...patterns.operands import as_arrays, result_of
from ..order.local import distinct
from ..order.shares import own_elements
from .edges import extremes, summed

__all__ = ["bincount"]


def _counts(labels: np.ndarray, weights: np.ndarray | None, length: int) -> np.ndarray:
    # Without labels NumPy returns integers, even if there are weights.
    counts = np.bincount(labels, weights, length)
    return counts if weights is None else counts.astype(float, copy=False)


def _split_counts(
    labels: np.ndarray, weights: np.ndarray | None, length: int, x: DNDarray
) -> DNDarray:
    """Send each rank the totals of the labels in its stretch of the result."""
    comm, layout = x.comm, split_layout((length,), 0, x.comm.size)
    present, totals, inverse = distinct(labels, indexed=weights is not None)
    if weights is not None:
        totals = _counts(inverse, weights, len(present))
    outgoing = np.diff(present.searchsorted(layout.cuts[0])).tolist()
    arrived, incoming = comm.Alltoallv(present, outgoing)
    totals, _ = comm.Alltoallv(totals, outgoing, incoming=incoming)
    piece = np.zeros(layout.lshape(comm.rank), totals.dtype)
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
    if layout.is_everywhere or not x.size:
        return result_of(np.bincount(labels, own_weights, length), x)
    least, most = extremes(labels, x).tolist()
    if least < 0:
        raise ValueError("'list' argument must have no negative elements")
    length = max(length, most + 1)
    if length > max(layout.largest_piece, settings.panel_bytes // labels.itemsize):
        return _split_counts(labels, own_weights, length, x)
    return result_of(summed(_counts(labels, own_weights, length), x), x)
