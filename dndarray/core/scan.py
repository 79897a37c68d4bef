"""The scan pattern: each rank scans its piece, and passes on one slice of totals."""

from typing import Any

import numpy as np

from communication.buffers import dense_copy

from . import kernels
from .array import DNDarray
from .exchange import combine_in_group
from .pieces import allocate, checked_dtype
from .reduce import neutral


def scan(ufunc: np.ufunc, x: DNDarray, axis: int, dtype: Any = None) -> DNDarray:
    """Return ``ufunc.accumulate`` for a reorderable ufunc, laid out like ``x``."""
    dtype = ufunc.accumulate(np.ones(1, x.dtype), dtype=dtype and checked_dtype(dtype)).dtype
    layout, home = x.layout, x._home
    result = allocate(layout, dtype, x)
    piece = result._piece
    if home.holds:
        kernels.accumulate(ufunc, x.size, x._piece, axis, piece)
    if layout.parts(axis) == 1:
        return result
    if home.holds:
        totals = dense_copy(piece[(slice(None),) * axis + (slice(-1, None),)])
    else:
        totals = allocate(layout.reduced([axis], keepdims=True), dtype, x)._piece
        kernels.fill(totals, neutral(ufunc, dtype))
    combine_in_group(totals, layout, layout.orders[axis], ufunc, x.comm, exclusive=True)
    if home.holds and home.box[axis].start:
        kernels.call(ufunc, totals, piece, out=piece)
    return result
